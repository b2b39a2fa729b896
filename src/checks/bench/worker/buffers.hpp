#pragma once

#include <deque>
#include <map>

#include "supervise/worker/peer_contexts.hpp"

namespace p2pdoctor::bench {

using driver::Address;
using driver::Handle;
using probe::GpuContext;

// One place that data can be: a GPU's memory, or the host memory that is pinned beside it.
struct Place {
  probe::Slot gpu;
  bool host = false;

  // Pinning is slow, so the GPUs of a NUMA node share their host memory.
  [[nodiscard]] std::pair<int, bool> key() const {
    return {host ? gpu.numa_node : gpu.index, host};
  }
};

// A stream with two events to time it.
struct Lane {
  driver::Owned<Handle> stream;
  driver::Owned<Handle> start;
  driver::Owned<Handle> end;
};

// The memory, streams and events of a worker's benchmarks. They are made once and lent to each.
class BenchBuffers {
 public:
  // Takes back all that is lent, and makes sure of this much at each place.
  void prepare(probe::PeerContexts& contexts,
               const std::vector<std::pair<Place, std::size_t>>& needs);
  [[nodiscard]] std::size_t room_at(probe::PeerContexts& contexts, const Place& place) const;

  Address lend(const Place& place, std::size_t bytes);
  const Lane& lend_lane(probe::PeerContexts& contexts, const probe::Slot& gpu);

  // The word in host memory that gate kernels wait on.
  volatile unsigned long long& gate(const GpuContext& any);

 private:
  struct Arena {
    driver::Owned<Address> device;
    driver::Owned<void*> host;
    std::size_t size = 0;
    std::size_t lent = 0;
  };
  struct Lanes {
    std::deque<Lane> made;
    std::size_t lent = 0;
  };

  std::map<std::pair<int, bool>, Arena> arenas_;
  std::map<int, Lanes> lanes_;
  driver::Owned<void*> gate_;
};

}  // namespace p2pdoctor::bench
