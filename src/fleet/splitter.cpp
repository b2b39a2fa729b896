#include "fleet/splitter.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "parse/prefixes.hpp"

namespace p2pdoctor::fleet {
namespace {

constexpr auto nowhere = std::string_view::npos;
constexpr const char* cut_short = "the JSON is cut short";
constexpr const char* in_pieces = "the JSON is damaged: a part lies outside its braces";
constexpr const char* overtaken = "cut short, or mixed with another report (srun needs --label)";

std::string_view without_indent(std::string_view text) {
  while (text.starts_with(' ') || text.starts_with('\n')) text.remove_prefix(1);
  return text;
}

parse::Prefixed split_line(std::string_view line) {
  const parse::Prefixed bare{{}, line, {}};
  if (contains("\"{}", without_indent(line).substr(0, 1))) return bare;
  while (!line.empty() && static_cast<signed char>(line.front()) <= ' ') line.remove_prefix(1);
  const parse::Prefixed split = parse::split_prefix(line);
  return split.prefix.empty() ? bare : split;
}

std::string_view sender_of(const parse::Prefixed& line) {
  const parse::Origin origin = parse::origin_of(line);
  if (!line.label.empty() && origin.container != line.label) return line.label;
  return origin.host.empty() ? origin.container : origin.host;
}

// A program's own message, such as "p2pdoctor: ...".
bool is_message(std::string_view text) {
  const std::string_view word = without_indent(text).substr(0, without_indent(text).find(' '));
  return word.ends_with(':') && !contains(word, "\"") && word.size() > 2;
}

// Only a report's outermost object has these keys. The second comes first once a tool has sorted.
bool opens_report(std::string_view after_brace) {
  const std::string_view text = without_indent(after_brace);
  return text.starts_with("\"schema\"") || text.starts_with("\"changes\"");
}

bool opens_object(std::string_view after_brace) {
  const std::string_view text = without_indent(after_brace);
  return text.empty() || text.front() == '"';
}

std::size_t find_brace(std::string_view text, std::size_t from, bool (*opens)(std::string_view)) {
  auto brace = text.find('{', from);
  while (brace != nowhere && !opens(text.substr(brace + 1))) brace = text.find('{', brace + 1);
  return brace;
}

// Text outside any object that belongs in one: a report has lost its opening, or closed too early.
bool is_leftover(std::string_view text, bool after_object) {
  text.remove_prefix(std::min(text.find_first_not_of(" ,"), text.size()));
  return (after_object && text.starts_with('}')) ||
         contains(text, text.starts_with('"') ? "\":" : "\"schema\":");
}

std::size_t find_report(std::string_view text, std::size_t from) {
  return find_brace(text, from, opens_report);
}

}  // namespace

// A report as we write it, with no label, is taken whole: line by line takes four times as long.
std::size_t Splitter::take_unsplit(std::string_view text) {
  if (!unsplit_.unsplit) {
    if (!guesses_ || mid_line_ || unfinished_bytes_ > 0 || !text.starts_with("{\n \"schema\""))
      return 0;
    unsplit_ = {.line = line_ + 1, .unsplit = true};
    unsplit_.text.reserve(std::size_t{192} << 10);
  }
  std::size_t brace = text.find('}');
  while (brace != nowhere && brace > 0 && text[brace - 1] != '\n')
    brace = text.find('}', brace + 1);
  const std::size_t end = brace == nowhere ? nowhere : text.find('\n', brace);
  text = text.substr(0, end == nowhere ? end : end + 1);
  unsplit_.text += text;
  unsigned lines = 0;  // in 32 bits, the compiler counts with vector instructions
  for (const char c : text) lines += c == '\n' ? 1U : 0U;
  line_ += lines;
  if (end != nowhere || unsplit_.text.size() > max_report_bytes)
    deliver_(std::exchange(unsplit_, {}));
  return text.size();
}

void Splitter::add(std::string_view text) {
  while (!text.empty()) {
    if (const std::size_t taken = take_unsplit(text); taken > 0) {
      text.remove_prefix(taken);
      continue;
    }
    const auto end = text.find('\n');
    add_part(mid_line_ ? text.substr(0, end) : begin_line(text.substr(0, end)));
    mid_line_ = end == nowhere;
    text.remove_prefix(mid_line_ ? text.size() : end + 1);
    if (unfinished_bytes_ > max_unfinished_bytes)
      throw InputError("more than " + size_text(max_unfinished_bytes) + " of unfinished reports");
  }
}

std::string_view Splitter::begin_line(std::string_view line) {
  ++line_;
  after_object_ = false;
  const parse::Prefixed split = split_line(line);
  const std::string_view label = sender_of(split);
  line = split.text;
  if (current_ == senders_.end() || current_->first != label) {
    if (current_ != senders_.end() && current_->second.document.text.empty())
      senders_.erase(current_);
    current_ = senders_.try_emplace(std::string(label)).first;
  }
  Sender& sender = current_->second;
  if (sender.document.text.empty()) sender.labels = split.labels;
  // Lines are joined with nothing between, which mends a string that srun has split in two.
  if (sender.depth.in_string() || sender.document.text.empty()) return line;

  if (split.labels > sender.labels || is_message(line)) return {};  // standard error, mixed in
  // One space of an indent stays, so that no two numbers become one.
  const bool indented =
      line.starts_with(split.prefix.empty() || split.prefix.ends_with(' ') ? " " : "  ");
  line = without_indent(line);
  const char last = sender.document.text[sender.document.text.find_last_not_of(' ')];
  if (line.starts_with('{') && !contains("[,:", {&last, 1})) close(sender, overtaken);
  return indented ? split.text.substr(split.text.size() - line.size() - 1) : line;
}

void Splitter::add_part(std::string_view part) {
  Sender& sender = current_->second;
  std::string& text = sender.document.text;
  if (opens_report(part)) {
    if (const auto last = text.find_last_not_of(' ');
        last != nowhere && last > 0 && text[last] == '{') {
      close(sender, overtaken);
      scan("{");
    }
  }
  for (auto next = find_report(part, 0); next != nowhere; next = find_report(part, 1)) {
    scan(part.substr(0, next));
    close(sender, overtaken);
    part.remove_prefix(next);
  }
  scan(part);
}

void Splitter::scan(std::string_view part) {
  Sender& sender = current_->second;
  while (!part.empty()) {
    if (sender.document.text.empty()) {
      const auto start = find_brace(part, 0, opens_object);
      if (const auto between = part.substr(0, start); is_leftover(between, after_object_))
        deliver_({std::string(between), current_->first, line_, in_pieces, true});
      if (start == nowhere) return;
      part.remove_prefix(start);
      sender.document = {.label = current_->first, .line = line_};
    }
    std::size_t end = nowhere;
    std::string damage;
    try {
      end = sender.depth.scan(part);
    } catch (const InputError& error) {
      damage = error.what();
    }
    const std::size_t length = std::min(end, part.size());
    sender.document.text += part.substr(0, length);
    unfinished_bytes_ += length;
    part.remove_prefix(length);
    if (sender.document.text.size() > max_report_bytes)
      damage = "it is larger than " + size_text(max_report_bytes);
    after_object_ = end != nowhere;
    if (end != nowhere || !damage.empty()) close(sender, std::move(damage));
  }
}

void Splitter::close(Sender& sender, std::string damage) {
  if (sender.document.text.empty()) return;
  unfinished_bytes_ -= sender.document.text.size();
  sender.document.damage = std::move(damage);
  sender.depth = {};
  deliver_(std::exchange(sender.document, {}));
}

void Splitter::finish() {
  if (unsplit_.unsplit) deliver_(std::exchange(unsplit_, {}));
  for (auto& [label, sender] : senders_) close(sender, cut_short);
}

}  // namespace p2pdoctor::fleet
