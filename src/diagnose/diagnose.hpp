#pragma once

#include "model/report/report.hpp"

namespace p2pdoctor::diagnose {

// Applies every rule to a machine and earlier runs that have their verdicts, and replaces the
// findings, remarks and shortfalls. It reads nothing else, so a saved report gives the same
// findings as the live one did. Only the judge calls it.
void diagnose(Report& report);

}  // namespace p2pdoctor::diagnose
