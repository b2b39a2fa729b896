#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace p2pdoctor {

// An enum gets its spellings from a function enum_names(Enum) that lists them in order.
template <class Enum>
constexpr std::string_view name_of(Enum value) {
  return enum_names(value).at(static_cast<std::size_t>(value));
}

template <class Enum>
constexpr std::optional<Enum> enum_from(std::string_view name) {
  const auto names = enum_names(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace p2pdoctor
