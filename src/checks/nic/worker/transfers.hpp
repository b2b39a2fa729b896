#pragma once

#include <map>

#include "checks/nic/worker/loopback.hpp"
#include "supervise/worker/peer_contexts.hpp"

namespace p2pdoctor::rdma {

// A worker's transfers through NICs. The GPU's kernels fill and check every buffer.
class Transfers {
 public:
  probe::Reply probe(probe::PeerContexts& contexts, const probe::Request& request);
  probe::Reply loop(probe::PeerContexts& contexts, const probe::Request& request);

 private:
  Loopback& loopback(const probe::NicSlot& nic);
  probe::Layout next_layout(const probe::Request& request, std::size_t bytes);

  std::map<std::string, Loopback> loopbacks_;  // opening a NIC is slow
  Owned<void*> host_buffers_;
  unsigned round_ = 0;
};

}  // namespace p2pdoctor::rdma
