#include "base/text.hpp"

#include <fmt/format.h>

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

namespace p2pdoctor {

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (auto start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    // Looking for one character is many times faster, and journals and logs are long.
    const auto end = separators.size() == 1 ? text.find(separators.front(), start)
                                            : text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::optional<std::int64_t> to_integer(std::string_view text, int base) {
  if (base == 16 && text.starts_with("0x")) text.remove_prefix(2);
  std::int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value, base);
  if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
  return value;
}

std::optional<double> leading_number(std::string_view text) {
  constexpr double beyond_any_reading = 1e15;  // also keeps casts to integers defined
  double value = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
  if (result.ec == std::errc{} && std::abs(value) < beyond_any_reading) return value;
  return std::nullopt;
}

std::string hex_text(std::span<const unsigned char> bytes) {
  return fmt::format("{:02x}", fmt::join(bytes, " "));
}

void read_hex(std::string_view text, std::span<unsigned char> bytes) {
  const auto words = split(text);
  for (std::size_t i = 0; i < std::min(words.size(), bytes.size()); ++i)
    bytes[i] = static_cast<unsigned char>(to_integer(words[i], 16).value_or(0));
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string size_text(std::int64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", std::round(value * 10) / 10, units.at(unit));
}

std::string gpu_list(const std::vector<int>& indices) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0; first < indices.size();) {
    std::size_t last = first;
    while (last + 1 < indices.size() && indices[last + 1] == indices[last] + 1) ++last;
    if (last < first + 2) last = first;
    ranges.push_back(last == first ? std::to_string(indices[first])
                                   : fmt::format("{}-{}", indices[first], indices[last]));
    first = last + 1;
  }
  return (indices.size() == 1 ? "GPU " : "GPUs ") + join(ranges, ", ");
}

std::string rank_list(const std::vector<int>& ranks) {
  constexpr std::size_t room = 60;
  const std::string list = gpu_list(ranks);
  std::string numbers = list.substr(list.find(' ') + 1);
  if (numbers.size() > room)
    numbers = fmt::format("{} and more, {} in all", numbers.substr(0, numbers.rfind(',', room)),
                          ranks.size());
  return (ranks.size() == 1 ? "rank " : "ranks ") + numbers;
}

std::string printable(std::string_view text) {
  std::string result;
  for (rapidjson::MemoryStream bytes(text.data(), text.size()); bytes.Tell() < text.size();) {
    rapidjson::MemoryStream ahead = bytes;
    unsigned code = 0;
    const bool valid = rapidjson::UTF8<>::Decode(ahead, &code);
    const bool obeyed = code < 0x20 || (code >= 0x7f && code < 0xa0) ||
                        (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    result += !valid   ? "\uFFFD"
              : obeyed ? " "
                       : text.substr(bytes.Tell(), ahead.Tell() - bytes.Tell());
    bytes.src_ = valid ? ahead.src_ : bytes.src_ + 1;
  }
  return result;
}

}  // namespace p2pdoctor
