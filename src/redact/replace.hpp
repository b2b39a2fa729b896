#pragma once

#include <re2/re2.h>

#include <deque>
#include <string>
#include <string_view>

namespace p2pdoctor::redact {

constexpr const char* gone = "redacted";

std::deque<RE2> compile_all(const auto& expressions) {
  std::deque<RE2> all;
  for (const auto& expression : expressions) all.emplace_back(expression, RE2::Latin1);
  return all;
}

// Replaces each match of the pattern's group for which `is_private` holds.
inline void replace_matches(std::string& text, const RE2& pattern,
                            bool (*is_private)(std::string_view)) {
  std::string result;
  re2::StringPiece rest(text);
  const char* copied = text.data();
  for (re2::StringPiece found; RE2::FindAndConsume(&rest, pattern, &found);) {
    if (!is_private({found.data(), found.size()})) continue;
    result.append(copied, found.data()).append(gone);
    copied = found.data() + found.size();
  }
  if (copied != text.data())
    text = result.append(copied, static_cast<const char*>(text.data() + text.size()));
}

}  // namespace p2pdoctor::redact
