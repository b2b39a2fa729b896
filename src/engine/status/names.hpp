#pragma once

// GPUs and pairs as users name them: by index in PCI order, bus id or UUID.

#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::engine {

std::optional<int> gpu_named(const Machine& machine, const std::string& name);

// The two GPUs of "A-B", as `look_up` gives them. A UUID has dashes of its own, so each dash is
// tried as the one between the two.
template <class LookUp,
          class Found = typename std::invoke_result_t<LookUp, std::string>::value_type>
std::optional<std::pair<Found, Found>> pair_named(const std::string& text, const LookUp& look_up) {
  for (auto dash = text.find('-'); dash != std::string::npos; dash = text.find('-', dash + 1)) {
    const auto a = look_up(text.substr(0, dash));
    const auto b = look_up(text.substr(dash + 1));
    if (a && b && a != b) return std::pair(*a, *b);
  }
  return std::nullopt;
}

}  // namespace p2pdoctor::engine
