#pragma once

#include "model/inventory/machine.hpp"

namespace p2pdoctor::hosts {

// Gives each host of the network the verdict of its worst row, and the run that of its worst host
// or blame.
Summary join_verdicts(Machine& machine);

}  // namespace p2pdoctor::hosts
