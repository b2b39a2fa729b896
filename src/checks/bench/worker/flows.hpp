#pragma once

#include <vector>

#include "checks/bench/worker/buffers.hpp"
#include "model/results/benchmarks.hpp"

namespace p2pdoctor::bench {

// One stream of copies in a case.
struct Flow {
  probe::Slot starter;
  Place source;
  Place destination;
  bool timed = true;  // the others only compete for the links
};

// The flows of a case on the request's GPUs, of which the first is its subject.
std::vector<Flow> flows_of(const Benchmark& which, const std::vector<probe::Slot>& gpus);

}  // namespace p2pdoctor::bench
