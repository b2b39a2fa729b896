#pragma once

#include "checks/bench/worker/buffers.hpp"
#include "model/results/benchmarks.hpp"
#include "supervise/worker/serve.hpp"

namespace p2pdoctor::bench {

// The two jobs that size up and run any benchmark.
void add_jobs(probe::Jobs& jobs);

// Nanoseconds for one load from the host or a peer, once for each of several multiprocessors,
// since their distance from the link differs.
std::vector<double> chase_latencies(probe::PeerContexts& contexts, BenchBuffers& buffers,
                                    const probe::Request& request, const Benchmark& which);

// Nanoseconds to write 16 bytes to a peer by TMA, count them there, and read the count back.
std::vector<double> counted_latencies(probe::PeerContexts& contexts, BenchBuffers& buffers,
                                      const probe::Request& request);

}  // namespace p2pdoctor::bench
