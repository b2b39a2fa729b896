#pragma once

#include "probe/gates.hpp"
#include "probe/supervisor.hpp"

namespace p2pdoctor::probe {

// Tests each cleared GPU alone, then each cleared pair, one at a time, then runs the controls.
// Throws Stopped if it has to end early.
void run_probes(Supervisor& supervisor, const Clearance& cleared);

// Runs a test that has failed before, if it is a probe that run_probes left out on this pair.
void repeat_probe(Supervisor& supervisor, const Test& test);

// Gives this reason to each GPU, pair and path to a NIC that the run has not finished.
void hold_the_rest(Supervisor& supervisor, const Reason& reason);

}  // namespace p2pdoctor::probe
