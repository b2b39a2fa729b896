#pragma once

#include "model/machine.hpp"

namespace p2pdoctor::remedy {

// The settings that keep NCCL off the broken paths to NICs, and cost it the least.
Variables nic_workaround(const Machine& machine);

}  // namespace p2pdoctor::remedy
