#pragma once

#include <functional>

#include "supervise/supervisor.hpp"

namespace p2pdoctor::collective {

// What stays the same through a run's collectives.
struct Setup {
  std::string library{};  // a path, or a name for the loader to find
  Variables environment{};
  std::function<std::vector<LogMatch>(const std::vector<std::string>& warnings)> read_signs{};
  int run = 0;  // ties the comparison runs to a failure
  // To repeat a fault: its size, and its switches in place of the user's.
  Coverage repeat{};
};

// Runs the operations among these GPUs in new processes, one for each, and records the results. It
// ends at the first that does not pass, and gives the last. Throws Stopped as probing does.
Collective run_operations(probe::Supervisor& supervisor, const Setup& setup, Collective trial,
                          const std::vector<Operation>& operations);

// Records that NCCL was not tested, and why.
void skip_nccl(probe::Supervisor& supervisor, const std::vector<int>& gpus, const Reason& reason);

}  // namespace p2pdoctor::collective
