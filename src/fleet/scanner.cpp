#include "fleet/scanner.hpp"

#include <algorithm>
#include <filesystem>

#include "model/error.hpp"
#include "model/text.hpp"

namespace p2pdoctor::fleet {
namespace {

// A stream is cut where the next report opens after the least. One that is cut in two is left to
// the Splitter, which has the limit.
constexpr std::size_t least_piece = std::size_t{512} << 10;
constexpr std::size_t largest_piece = std::size_t{4} << 20;
constexpr std::size_t usual_report = std::size_t{192} << 10;

// Returns why the file could not be read to its end, if it could not.
std::string read_blocks(const std::string& path, const std::function<void(std::string_view)>& use) {
  try {
    parse::for_each_block(path, use);
    return {};
  } catch (const InputError& error) {
    return error.what();
  }
}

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
              found.digest = digest_of({found.document.text}, inspect);
            } catch (const InputError& error) {
              found.document.damage = error.what();
            }
          },
          std::move(deliver)),
      pieces_(
          [inspect](Piece& piece) {
            if (piece.unread) read_if_small(piece);
            parse_reports(piece, inspect);
          },
          [this](Piece& piece) { split(piece); }) {}

// Even a small file may unpack to any size. It then stays unread, for the Splitter.
void Scanner::read_if_small(Piece& piece) {
  struct TooLarge {};
  std::string& text = piece.found.document.text;
  text.reserve(usual_report);
  try {
    piece.found.document.damage = read_blocks(*piece.unread, [&](std::string_view bytes) {
      if (text.size() > largest_piece) throw TooLarge();
      text += bytes;
    });
    piece.unread.reset();
  } catch (const TooLarge&) {
    text.clear();
  }
}

void Scanner::parse_reports(Piece& piece, const Inspection& inspect) {
  const std::string text = std::move(piece.found.document.text);
  std::size_t done = 0;
  for (auto start = find_report(text, 0); start != std::string::npos;
       start = find_report(text, std::max(done, start + 1))) {
    try {
      Digest digest = digest_of({text, start}, inspect);
      const std::string_view report = std::string_view(text).substr(start, digest.length);
      // Lines are counted only for the sake of what follows.
      const bool is_last = piece.found.ends_file && text.size() <= start + report.size() + 1;
      piece.reports.push_back(
          {text.substr(done, start - done), is_last ? 0 : newlines_in(report), std::move(digest)});
      done = start + report.size();
    } catch (const InputError&) {
      // It may only need cleaning, or be mixed with other lines.
    }
  }
  piece.found.document.text = text.substr(done);
}

void Scanner::read(const File& file, const std::string& path) {
  std::error_code not_a_file;
  const auto size = std::filesystem::file_size(path, not_a_file);
  if (path == "-" || not_a_file || size > least_piece)
    return end_file(file, read_blocks(path, [&](std::string_view bytes) { add(file, bytes); }));
  pieces_.add({.found = {.file = file, .ends_file = true}, .unread = path}, usual_report);
}

void Scanner::add(const File& file, std::string_view bytes) {
  const auto next = uncut_.size() < least_piece ? std::string_view::npos : find_report(bytes, 0);
  uncut_ += bytes.substr(0, next);
  const std::size_t size = uncut_.size();
  if (next == std::string_view::npos && size <= largest_piece) return;
  pieces_.add({{file, {.text = std::exchange(uncut_, {})}}}, size);
  uncut_.reserve(size + size / 4);  // the next is likely to be alike
  uncut_ += bytes.substr(std::min(next, bytes.size()));
}

void Scanner::end_file(const File& file, std::string damage) {
  const std::size_t size = uncut_.size();
  Document last{.text = std::exchange(uncut_, {}), .damage = std::move(damage)};
  pieces_.add({{.file = file, .document = std::move(last), .ends_file = true}}, size);
}

void Scanner::split(Piece& piece) {
  Found& found = piece.found;
  if (!splitter_) {
    cleaner_ = parse::Cleaner(parse::Cleaner::Noise::mark);
    splitter_.emplace([this, file = found.file](Document document) {
      pass_on({file, std::move(document)});
    });
  }
  for (Parsed& report : piece.reports) {
    cleaner_.add(report.text_before);
    splitter_->add(cleaner_.take());
    pass_on({found.file, splitter_->pass_over(report.newlines), std::move(report.digest)});
  }
  const auto add_lines = [&](std::string_view bytes) {
    cleaner_.add(bytes);
    splitter_->add(cleaner_.take_lines());
  };
  add_lines(std::exchange(found.document.text, {}));
  if (piece.unread) found.document.damage = read_blocks(*piece.unread, add_lines);
  if (!found.ends_file) return;

  splitter_->add(cleaner_.take());
  splitter_->finish();
  if (splitter_->is_overrun())
    found.document.damage =
        "more than " + size_text(max_unfinished_bytes) + " of unfinished reports";
  splitter_.reset();
  pass_on(std::move(found));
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
