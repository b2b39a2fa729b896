#pragma once

#include "supervise/worker/serve.hpp"

namespace p2pdoctor::collective {

// The jobs of a process that is one rank of the user's NCCL, on one GPU.
probe::Jobs rank_jobs();

}  // namespace p2pdoctor::collective
