#pragma once

#include <vector>

#include "model/results/benchmarks.hpp"
#include "supervise/holds.hpp"

namespace p2pdoctor::bench {

constexpr bool is_valid_size(std::int64_t bytes) {
  return bytes >= 16 && bytes <= 1 << 30 && bytes % 16 == 0;
}

struct Plan {
  std::vector<const Benchmark*> cases;
  std::int64_t bytes = 0;  // 0 lets the worker choose
  bool sweep = false;
  bool named = false;   // each case was asked for, and must run
  bool chosen = false;  // the user has narrowed it, so a baseline adds nothing to it
};

// Times the cases on the GPUs and pairs that have just passed. Whatever is broken gets a
// measurement of null. Throws Stopped as probing does.
void measure(probe::Supervisor& supervisor, probe::Load allowed, const Plan& plan);

// One measurement for each GPU's host link and each pair, in a few milliseconds each.
void measure_quickly(probe::Supervisor& supervisor);

// One measurement, of a pair or around the first of these GPUs.
bool can_measure(const Benchmark& which);
void measure_one(probe::Supervisor& supervisor, probe::Load allowed, const Benchmark& which,
                 const std::vector<int>& gpus, std::int64_t bytes);

// Runs a test that has failed before at the same size, if it is a benchmark.
void repeat_benchmark(probe::Supervisor& supervisor, probe::Load allowed, const probe::Test& test);

}  // namespace p2pdoctor::bench
