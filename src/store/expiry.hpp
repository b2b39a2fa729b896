#pragma once

#include <optional>
#include <string>

#include "model/report.hpp"

namespace p2pdoctor::store {

// Why a stored `verified` no longer holds on the machine as it is now, if it does not.
std::optional<std::string> why_expired(const Machine& stored, const Machine& now);

// Leaves of a stored verdict what holds now. Passes that have expired, or are older than `max_age`
// seconds, become untested, as do GPUs that no check has covered. Faults stand.
void expire(Report& stored, const Machine& now, std::optional<double> max_age);

}  // namespace p2pdoctor::store
