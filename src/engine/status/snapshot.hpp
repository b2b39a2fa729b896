#pragma once

// The facts about a whole node, from checks that each saw only part of it.

#include "store/store.hpp"

namespace p2pdoctor::engine {

// Adds what an earlier check knew of the GPUs that this one was not shown, and what it required.
void widen(Machine& machine, const Conditions& conditions, const store::Snapshot& earlier);

// Keeps in scope each GPU that CUDA saw in this boot, and has stopped showing for no known reason,
// and lists the NICs that are lost.
void miss_vanished_parts(Machine& machine, const Conditions& conditions,
                         const store::Snapshot& earlier);

// Brings into scope every GPU that the asker could use, whether or not a check has seen it.
void scope_for(const Machine& asker, Machine& snapshot);

}  // namespace p2pdoctor::engine
