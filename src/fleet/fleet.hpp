#pragma once

#include "fleet/intake.hpp"

namespace p2pdoctor::fleet {

// `expected` are the hosts that should have sent a report, if that is known.
Fleet survey(Intake intake, const std::vector<std::string>& expected);

}  // namespace p2pdoctor::fleet
