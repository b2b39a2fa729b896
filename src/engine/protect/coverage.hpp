#pragma once

// Whether `run` and `env` go by the stored verdict, or check first. A check can change the answer,
// and ranks that hide different pairs deadlock, so none may fall between the ranks of a job.

#include "base/file.hpp"
#include "engine/platform.hpp"

namespace p2pdoctor::engine {

// A check has at least tried every pair that the job may use.
bool covers_this_job(const Platform& platform, const Report& report);

// A pair that was put off could be tested now, and there is no sign of an earlier rank.
// This and the next need the lock that keeps checks apart.
bool is_worth_another_check(const Platform& platform, const Machine& stored,
                            const probe::Force& force);

// Keeps that false while any process holds the descriptor, which a started program inherits.
// There is none if no pair was put off.
Descriptor pin_answer(const Platform& platform, const Machine& stored);

// Some pairs have passed, and all others would have been probed if their GPUs had been idle.
bool lacks_only_busy_pairs(const Machine& machine);

}  // namespace p2pdoctor::engine
