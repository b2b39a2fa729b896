#pragma once

#include "model/report/report.hpp"

namespace p2pdoctor::diagnose {

// Fills in the later report's changes, those that explain a different verdict first.
void compare(const Report& earlier, Report& after);

}  // namespace p2pdoctor::diagnose
