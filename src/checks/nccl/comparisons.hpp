#pragma once

// What to try after NCCL has failed. These only choose, and run nothing.

#include <functional>

#include "model/report/report.hpp"

namespace p2pdoctor::collective {

// The changes that could matter to this failure, from the one that costs a job least.
// `broken` are the pairs that are known to fail on their own.
std::vector<Variables> changes_to_try(const Machine& machine, const Collective& failed,
                                      const std::vector<PairId>& broken);

// Leaves out GPUs for as long as the rest still fails, in a bounded number of tries.
std::vector<int> narrow(std::vector<int> gpus,
                        const std::function<bool(const std::vector<int>&)>& fails);

}  // namespace p2pdoctor::collective
