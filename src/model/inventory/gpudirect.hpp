#pragma once

// What the driver, the NIC and NCCL's settings say about GPUDirect RDMA, before any test.

#include <optional>

#include "model/inventory/machine.hpp"

namespace p2pdoctor {

bool offers_dma_buf(const Machine& machine, const NicPathId& path);

// By dma-buf, or by a peer-memory module that NCCL can see.
bool offers_gpudirect(const Machine& machine, const NicPathId& path);

// The farthest path on which NCCL lets a NIC reach GPU memory; nothing if it is told never to.
std::optional<PathClass> nccl_gpudirect_reach(const Machine& machine);

}  // namespace p2pdoctor
