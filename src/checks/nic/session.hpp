#pragma once

#include "supervise/holds.hpp"

namespace p2pdoctor::rdma {

// A path that has just passed, with a way of registering memory that worked on it.
struct ProvenPath {
  NicPathId id;
  bool dma_buf = false;
};

// Probes and measures each cleared path, one at a time. Throws Stopped if it has to end early.
std::vector<ProvenPath> test_paths(probe::Supervisor& supervisor, const probe::Clearance& cleared);

// Drives those paths together for that long, and adds to the machine's `stress`.
void stress_paths(probe::Supervisor& supervisor, std::vector<ProvenPath> paths, double seconds);

// For a loop on these paths, of which no two share a GPU or a NIC.
probe::Request loop_request(const probe::Supervisor& supervisor,
                            const std::vector<ProvenPath>& paths);

}  // namespace p2pdoctor::rdma
