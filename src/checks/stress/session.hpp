#pragma once

#include <functional>

#include "supervise/holds.hpp"

namespace p2pdoctor::stress {

struct Plan {
  double seconds = 30;
  // The AER counters of the machine's devices, as they are now.
  std::function<std::vector<Reading>(const Machine&)> read_bridges{};
};

// Drives all the links that have just passed, and fills in the machine's `stress`, which must
// exist. It ends at the first Xid, which it adds to `xids`. Throws Stopped as probing does, after
// recording what it has.
void run(probe::Supervisor& supervisor, probe::Load allowed, const Plan& plan,
         std::vector<Event>& xids);

}  // namespace p2pdoctor::stress
