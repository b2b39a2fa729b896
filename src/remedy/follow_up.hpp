#pragma once

// What came of the changes that a plan offered.

#include "model/report/report.hpp"

namespace p2pdoctor::remedy {

// To the changes that left a file, adds those that the last check followed, and those that its
// plan offered and that have been made some other way.
void gather_repairs(const Report& last_check, Machine& machine);

// What the tests of the PCIe pairs say.
struct Trial {
  std::int64_t latest_fault = 0;  // the order of the last that is open
  bool all_pass = false;
  std::int64_t now = 0;
};

// Brings each repair's state up to date, and drops those that no longer matter.
void judge_repairs(const Trial& trial, Machine& machine);

}  // namespace p2pdoctor::remedy
