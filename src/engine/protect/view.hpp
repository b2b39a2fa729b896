#pragma once

// The GPUs as the user's program will see them.

#include "engine/platform.hpp"
#include "remedy/avoidance.hpp"

namespace p2pdoctor::engine {

// CUDA's numbers under CUDA_VISIBLE_DEVICES, and otherwise nvidia-smi's. It may ask the driver.
remedy::Numbering numbering_here(const Platform& platform, const Machine& machine);

// The pair that "A-B" names, by the program's numbers, bus ids or UUIDs.
std::optional<PairId> pair_meant(const Machine& machine, const remedy::Numbering& numbering,
                                 const std::string& text);

}  // namespace p2pdoctor::engine
