#pragma once

#include "supervise/worker/serve.hpp"

namespace p2pdoctor::rdma {

void add_jobs(probe::Jobs& jobs);  // to the worker that holds the GPUs

// Says which of the request's NICs libibverbs can use, and how. It needs no GPU.
probe::Reply list_nics(probe::PeerContexts& contexts, const probe::Request& request);

}  // namespace p2pdoctor::rdma
