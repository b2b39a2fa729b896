#include "parse/json_lines.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "parse/input.hpp"

namespace p2pdoctor::parse {
namespace {

std::optional<std::string> text_in(std::string_view line) {
  const auto json = nlohmann::json::parse(line, nullptr, false);
  if (json.is_string()) return json.get<std::string>();
  for (const char* key : {"log", "line", "message", "msg", "MESSAGE", "textPayload"}) {
    if (json.contains(key) && json[key].is_string()) return json[key].get<std::string>();
  }
  return std::nullopt;
}

}  // namespace

std::string JsonLines::unwrap(std::string lines) {
  in_notebook_ |= contains(lines, "\"cell_type\"");
  if (!in_notebook_ && !lines.starts_with("{\"") && !contains(lines, "\n{\"")) return lines;
  std::string text;
  for (std::string_view rest = lines; !rest.empty();) {
    const std::string_view whole = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(whole.size());
    std::string_view line = trim(whole);
    in_output_ = in_notebook_ && (line.ends_with('[') ? line.starts_with("\"text") ||
                                                            line.starts_with("\"traceback")
                                                      : in_output_ && !line.starts_with(']'));
    if (in_output_ && line.ends_with(',')) line.remove_suffix(1);
    const bool may_wrap = in_output_ || (whole.starts_with("{\"") && !contains(line, "\"schema\""));
    const auto inner = may_wrap ? text_in(line) : std::nullopt;
    text += inner ? plain_text(*inner) : std::string(whole);
    if (inner && !text.ends_with('\n')) text += '\n';
  }
  return text;
}

}  // namespace p2pdoctor::parse
