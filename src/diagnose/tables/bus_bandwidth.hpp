#pragma once

#include <optional>
#include <string>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::diagnose {

struct BusBandwidth {
  bool low = false;
  std::string description{};
};

// What to make of a pasted all-reduce, if there is one.
std::optional<BusBandwidth> judge_bus_bandwidth(const Machine& machine);

// In GB/s at 1 GiB and more, where one is published for that many of these GPUs.
std::optional<double> all_reduce_pass_mark(const Machine& machine, int ranks);
constexpr double tolerated_share = 0.75;

}  // namespace p2pdoctor::diagnose
