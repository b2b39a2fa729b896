#pragma once

#include <string>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::remedy {

struct Commands {
  std::string make;
  std::string undo;
};

// The shell commands that make a repair in its way, and take it back. Both are empty if that way
// is not known here.
Commands commands_for(const Repair& repair, const System& system);

}  // namespace p2pdoctor::remedy
