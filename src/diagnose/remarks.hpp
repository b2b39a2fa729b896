#pragma once

#include <string>
#include <vector>

#include "model/inventory/machine.hpp"
#include "model/report/report.hpp"

namespace p2pdoctor::diagnose {

// What is worth saying and is no cause: boot options that do nothing, and Xids that mislead.
std::vector<std::string> remarks_on(const Machine& machine);

// Where no finding says what to do, this does.
void say_what_next(Report& report);

// Puts what the hardware should give beside each bus bandwidth.
void set_collective_limits(Machine& machine);

// Every operation passed among all GPUs, and no failure stands.
bool nccl_is_cleared(const Machine& machine);

// What NCCL's results mean for a job, and where to look next.
std::vector<std::string> remarks_on_collectives(const Machine& machine);

// Spells a finding's boot options for this machine, and takes out the fixes that have been tried
// or would harm it.
void fit_fixes(const Machine& machine, Finding& finding);

// Whether each repair took, and whether it helped.
std::vector<std::string> remarks_on_repairs(const Machine& machine);

}  // namespace p2pdoctor::diagnose
