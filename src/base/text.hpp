#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace p2pdoctor {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

template <class Range, class Value>
bool has(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

template <class T>
void add_once(std::vector<T>& list, const T& value) {
  if (!has(list, value)) list.push_back(value);
}

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t");
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// The number that the whole text spells, if it does. Base 16 allows a leading 0x.
std::optional<std::int64_t> to_integer(std::string_view text, int base = 10);
// The number that the text starts with: 16 for "16.0 GT/s PCIe".
std::optional<double> leading_number(std::string_view text);

// Bytes as "0a ff 31", and back. Reading fills as many as the text has.
std::string hex_text(std::span<const unsigned char> bytes);
void read_hex(std::string_view text, std::span<unsigned char> bytes);

std::string count_of(std::size_t count, std::string_view noun);  // "1 pair", "2 pairs"
std::string size_text(std::int64_t bytes);                       // "256 MiB"
std::string gpu_list(const std::vector<int>& indices);           // "GPU 3", "GPUs 0-2, 5"
std::string rank_list(const std::vector<int>& ranks);  // "ranks 0-2, 5", cut short if long

// The text without control characters, which a terminal would obey.
std::string printable(std::string_view text);

}  // namespace p2pdoctor
