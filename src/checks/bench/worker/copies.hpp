#pragma once

#include "checks/bench/worker/flows.hpp"

namespace p2pdoctor::bench {

// A case's copies, set up with their buffers and ready to be timed again and again.
class Copies {
 public:
  Copies(probe::PeerContexts& contexts, BenchBuffers& buffers, const probe::Request& request,
         const Benchmark& which);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }  // of one copy

  void fill(const probe::Request& request);  // the sources, once, before any sample

  // Poisons the destinations, runs every flow at once, and has each owner check what it got.
  // Gives GB/s or microseconds. `meanwhile` is called while the copies are running.
  double sample(const std::function<void()>& meanwhile = nullptr);

  // After wrong data: the flow to blame, if there is one.
  std::optional<Flow> find_culprit(const ProbeResult& failure);

 private:
  struct Track {
    Flow flow;
    probe::Layout layout;
    Address source;
    Address destination;
    const Lane* lane;
  };

  void choose_size(const std::vector<Flow>& flows, const probe::Request& request);
  [[nodiscard]] std::size_t warm_up_bytes() const;
  [[nodiscard]] std::size_t slice_bytes() const;
  [[nodiscard]] bool paired_in_one_kernel() const;
  void touch(const Track& track, bool warm_up) const;
  void check(const Track& track) const;
  void copy(const Track& track, bool warm_up) const;
  void enqueue(const Track& track, unsigned long long gate_value);
  [[nodiscard]] double measurement() const;

  probe::PeerContexts& contexts_;
  BenchBuffers& buffers_;
  const Benchmark& case_;
  std::size_t bytes_ = 0;
  int repeats_ = 1;
  std::vector<Track> tracks_;
  std::optional<Flow> being_checked_;
};

}  // namespace p2pdoctor::bench
