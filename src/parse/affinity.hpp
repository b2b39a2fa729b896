#pragma once

#include <map>
#include <string>

#include "base/fact.hpp"

namespace p2pdoctor::parse {

// Each a list such as "0-15,32-47", or empty if it was not given.
struct CpuPlace {
  std::string cpus{};
  std::string nodes{};
};

struct CpuBinding {
  CpuPlace allowed{};
  std::string gpus{};  // that the bound program was shown; empty for all
  Evidence evidence{};
};

// Whether none of the program's GPUs is near a CPU that it may use. `near` is by GPU number.
bool is_far_from_its_gpus(const CpuBinding& binding, const std::map<int, CpuPlace>& near);

}  // namespace p2pdoctor::parse
