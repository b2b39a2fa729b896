#pragma once

#include <string>
#include <vector>

#include "model/record.hpp"

namespace p2pdoctor::engine {

struct NicChoice {
  enum class Kind { nearest, listed, all, none };
  Kind kind = Kind::nearest;
  std::vector<std::string> names{};
};

// Gives the machine the paths that a check is to test. Throws InputError for an unknown name.
void choose_nic_paths(Machine& machine, const NicChoice& choice, const Record& record);

// For `status`: the state of the stored NICs as sysfs shows it now.
void refresh_nics(const Machine& now, Machine& stored);

}  // namespace p2pdoctor::engine
