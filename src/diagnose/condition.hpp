#pragma once

#include "model/condition.hpp"

namespace p2pdoctor::diagnose {

// Only a live report is ever `ok`: a text or a loopback run proves no link.
Condition condition_of(const Report& report);

}  // namespace p2pdoctor::diagnose
