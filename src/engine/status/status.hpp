#pragma once

#include <optional>
#include <string>

#include "engine/platform.hpp"
#include "engine/status/stored_state.hpp"

namespace p2pdoctor::engine {

// The verdict for the whole node now. It loads no driver, takes no lock and writes nothing.
// Passes older than `max_age` seconds do not count.
Report status(const Platform& platform, std::optional<double> max_age = std::nullopt);

// The same from what is already read. `now` is a glance at the machine, with its log.
Report status_from(StoredState state, const Machine& now, std::optional<double> max_age);

// Drops what is stored about a GPU, a pair both ways ("A-B") or "all", and leaves it untested.
// Returns a sentence on what was done. Throws InputError, with nothing changed, if it cannot.
std::string forget(const Platform& platform, const std::string& part);

}  // namespace p2pdoctor::engine
