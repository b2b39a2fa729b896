#pragma once

#include <string_view>

namespace p2pdoctor::stress::job {

// Drives the request's links at once for its seconds. A link from a GPU to itself is its host link.
// The measurements are in the order of the links.
constexpr std::string_view round = "wave";
constexpr int each_alone_first = 1;  // as the request's round

constexpr std::string_view take_readings = "take-readings";  // words: the GPUs' bus ids

}  // namespace p2pdoctor::stress::job
