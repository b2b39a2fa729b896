// Asks libibverbs about the NICs, while the others ask about the GPUs.

#include "checks/nic/worker/jobs.hpp"

namespace p2pdoctor::engine {

probe::Role rdma_worker() {
  return {probe::role::rdma, {{probe::job::list_nics, rdma::list_nics}}};
}

}  // namespace p2pdoctor::engine
