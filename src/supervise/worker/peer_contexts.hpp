#pragma once

#include <map>
#include <set>
#include <vector>

#include "supervise/protocol.hpp"
#include "supervise/worker/gpu_context.hpp"

namespace p2pdoctor::probe {

// A worker's GPUs and the peer access between them.
class PeerContexts {
 public:
  GpuContext& station(const Slot& slot);

  // Turns access on both ways between the request's first GPU and each of the others, and off
  // everywhere else: a GPU may have only eight peers at a time.
  void connect(const Request& request);
  void connect(const Request& request, const std::vector<PairId>& links);
  void disconnect();

  // Another process's buffer, which stays mapped between the two rounds of one ipc probe.
  driver::Owned<Address>& imported() { return imported_; }

 private:
  std::map<int, GpuContext> stations_;
  std::set<std::pair<int, int>> connected_;
  std::vector<driver::Owned<driver::Handle>> peerings_;
  driver::Owned<Address> imported_;
};

// Each probe's data is its own, and so is the benchmarks'.
constexpr unsigned bench_stream = enum_names(Probe{}).size();
constexpr unsigned nccl_stream = bench_stream + 1;
constexpr unsigned stress_stream = bench_stream + 2;
constexpr unsigned nic_stream = bench_stream + 3;

// The sizes that a probe goes through. First contact is tiny, and bulk follows only if it passed.
constexpr std::size_t first_contact_bytes = 4096;

// One probe's run on a pair, or on one GPU as both ends.
class Trial {
 public:
  Trial(PeerContexts& contexts, const Request& request, Probe probe);

  [[nodiscard]] const GpuContext& from() const { return from_; }
  [[nodiscard]] const GpuContext& to() const { return to_; }
  [[nodiscard]] std::array<std::size_t, 2> sizes() const;

  // Fresh data for the next transfer. A skew starts it that many words late.
  Layout next_layout(std::size_t bytes, unsigned skew = 0);
  void prepare(const GpuContext& sender, const GpuContext& receiver, const Layout& layout) const;
  void verify(const GpuContext& owner, Address buffer, const Layout& layout);
  [[nodiscard]] Reply passed() const {
    return {{.result = Outcome::pass, .bytes = checked_bytes_}};
  }

 private:
  const Request& request_;
  const GpuContext& from_;
  const GpuContext& to_;
  Probe probe_;
  unsigned round_;
  std::int64_t checked_bytes_ = 0;
};

// The data between the guard bands, as a copy between two buffers of that layout.
inline kernels::CopyArgs payload(Address destination, Address source, const Layout& layout) {
  return {destination + layout.begin * 8, source + layout.begin * 8,
          (layout.end - layout.begin) * 8};
}

// A source that has been read serves as the next destination: its old data is as good as poison.
inline Layout written_over(const Layout& read, Layout written) {
  written.poison_key = read.key;
  return written;
}

Layout layout_for(const Request& request, unsigned stream, unsigned round, std::size_t bytes,
                  unsigned skew = 0);

}  // namespace p2pdoctor::probe
