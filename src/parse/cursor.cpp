#include "parse/cursor.hpp"

#include "base/text.hpp"

namespace p2pdoctor::parse {

namespace {

// Without the frames and bullets that terminals and editors draw around text: U+2000 to U+2FFF.
std::string_view undecorated(std::string_view text) {
  while (text.size() >= 3 && text.front() == '\xe2') text = trim(text.substr(3));
  while (text.size() >= 3 && text[text.size() - 3] == '\xe2' && text[text.size() - 2] == '\x94')
    text = trim(text.substr(0, text.size() - 3));
  return text;
}

}  // namespace

bool Cursor::advance() {
  while (!rest_.empty()) {
    const std::size_t end = rest_.find('\n');
    std::string_view raw = undecorated(trim(rest_.substr(0, end)));
    rest_.remove_prefix(end == std::string_view::npos ? rest_.size() : end + 1);
    ++line_.number;
    while (raw.ends_with('`')) raw.remove_suffix(1);
    if (raw.empty()) continue;
    prefixed_ = split_prefix(raw);
    line_.text = undecorated(trim(prefixed_.text));
    if (!line_.text.empty()) return true;
  }
  line_.text = {};
  return false;
}

std::string_view Cursor::next_text() const {
  Cursor ahead = *this;
  ahead.advance();
  return ahead.text();
}

}  // namespace p2pdoctor::parse
