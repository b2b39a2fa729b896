#pragma once

#include <array>
#include <string_view>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::diagnose {

using Version = std::array<int, 3>;
Version version_from(std::string_view text);

// A range of drivers that offer P2P on GeForce cards that lack it.
struct Episode {
  std::string_view architecture;
  Version first;
  Version first_without;
  std::string_view source;
};

// The episode that this GPU on this machine's driver falls in, or null.
const Episode* false_claim_episode(const Machine& machine, const Gpu& gpu);

// Whether some driver has claimed falsely for this GPU.
bool has_false_claim_history(const Gpu& gpu);

}  // namespace p2pdoctor::diagnose
