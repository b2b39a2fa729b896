// One rank of the user's NCCL.

#include "checks/nccl/jobs.hpp"
#include "checks/nccl/worker/rank.hpp"

namespace p2pdoctor::engine {

probe::Role rank_worker() { return {collective::rank_role, collective::rank_jobs()}; }

}  // namespace p2pdoctor::engine
