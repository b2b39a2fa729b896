#include "fleet/scanner.hpp"

#include <algorithm>

#include "model/error.hpp"
#include "model/text.hpp"

namespace p2pdoctor::fleet {
namespace {

// A larger report is left to the Splitter, which has the limit.
constexpr std::size_t largest_piece = std::size_t{4} << 20;

// In blocks, which the compiler counts with vector instructions.
std::int64_t newlines_in(std::string_view text) {
  constexpr std::size_t block = 128;
  std::int64_t count = 0;
  for (; text.size() >= block; text.remove_prefix(block)) {
    unsigned char found = 0;
    for (std::size_t i = 0; i < block; ++i)
      found = static_cast<unsigned char>(found + (text[i] == '\n'));
    count += found;
  }
  return count + std::ranges::count(text, '\n');
}

}  // namespace

Scanner::Scanner(const Inspection& inspect, Pipeline<Found>::Step deliver)
    : documents_(
          [inspect](Found& found) {
            if (found.digest || found.ends_file || !found.document.damage.empty()) return;
            try {
              found.digest = digest_of(found.document.text, inspect);
            } catch (const InputError& error) {
              found.document.damage = error.what();
            }
          },
          std::move(deliver)),
      pieces_(
          [inspect](Piece& piece) {
            if (!piece.opens_report) return;
            const std::string_view text = piece.found.document.text;
            try {
              const Digest& digest = piece.found.digest.emplace(digest_of(text, inspect));
              piece.newlines = newlines_in(text.substr(0, digest.length));
            } catch (const InputError&) {
              // It may only be labelled, or mixed with other lines.
            }
          },
          [this](Piece& piece) { split(piece); }) {}

void Scanner::add(const File& file, std::string_view lines) {
  for (auto next = find_report(lines, 0); next != std::string_view::npos;
       next = find_report(lines, 1)) {
    uncut_ += lines.substr(0, next);
    cut(file);
    opens_report_ = true;
    lines.remove_prefix(next);
  }
  uncut_ += lines;
  if (!opens_report_ || uncut_.size() > largest_piece) cut(file);
}

void Scanner::cut(const File& file) {
  const bool opens_report = std::exchange(opens_report_, false);
  if (uncut_.empty()) return;
  const std::size_t bytes = uncut_.size();
  pieces_.add({{file, {.text = std::exchange(uncut_, {})}}, opens_report}, bytes);
  uncut_.reserve(bytes + bytes / 8);  // the next is likely to be alike
}

void Scanner::end_file(const File& file, std::string damage) {
  cut(file);
  pieces_.add({{.file = file, .document = {.damage = std::move(damage)}, .ends_file = true}}, 0);
}

void Scanner::split(Piece& piece) {
  Found& found = piece.found;
  if (!splitter_) {
    splitter_.emplace([this, file = found.file](Document document) {
      pass_on({file, std::move(document)});
    });
  }
  if (found.ends_file) {
    splitter_->finish();
    if (splitter_->is_overrun())
      found.document.damage =
          "more than " + size_text(max_unfinished_bytes) + " of unfinished reports";
    splitter_.reset();
    return pass_on(std::move(found));
  }
  std::string_view rest = found.document.text;
  if (found.digest) {
    rest.remove_prefix(found.digest->length);
    pass_on({found.file, splitter_->pass_over(piece.newlines), std::move(found.digest)});
  }
  splitter_->add(rest);
}

void Scanner::pass_on(Found found) {
  const std::size_t bytes = found.digest ? found.digest->length / 16 : found.document.text.size();
  documents_.add(std::move(found), bytes);
}

void Scanner::finish() {
  pieces_.finish();
  documents_.finish();
}

}  // namespace p2pdoctor::fleet
