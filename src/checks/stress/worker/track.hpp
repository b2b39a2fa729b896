#pragma once

#include <optional>

#include "checks/bench/worker/buffers.hpp"
#include "model/report/report.hpp"

namespace p2pdoctor::stress {

// One link's traffic. Each round has fresh data, which the GPU that receives it checks whole.
// Data that goes to the host comes back in the next round, so that a GPU checks that too.
class Track {
 public:
  Track(probe::PeerContexts& contexts, bench::BenchBuffers& buffers, const probe::Request& request,
        PairId link, const Benchmark& mode, std::size_t bytes);

  static std::size_t buffer_bytes(std::size_t bytes) { return bytes + 2 * probe::guard_bytes; }

  [[nodiscard]] bool with_host() const { return link_.from == link_.to; }
  [[nodiscard]] std::vector<int> gpus() const;

  // The steps of a round. Each is taken on all tracks before the next, so that the GPUs work at
  // once.
  void start_fill(bool more);  // without more, it only fetches what is still with the host
  void finish_fill() const { sender_.context().wait(); }
  void launch(const kernels::GateArgs& gate);
  [[nodiscard]] bool has_landed() const;
  void start_check() const;
  void finish_check();

  void time_as_alone();  // the last round had the link to itself
  [[nodiscard]] Measurement measurement() const;

 private:
  void copy() const;

  const Benchmark& mode_;
  PairId link_;
  probe::Request pair_;
  std::size_t bytes_;
  const probe::GpuContext& starter_;
  const probe::GpuContext& sender_;
  const probe::GpuContext& receiver_;
  driver::Address source_;
  driver::Address target_;
  std::array<driver::Address, 2> parking_{};  // in host memory
  std::vector<const bench::Lane*> lanes_;     // the first is timed
  unsigned round_ = 0;
  unsigned variant_ = 0;
  std::optional<probe::Layout> leaving_;
  std::optional<probe::Layout> arriving_;
  std::int64_t checked_ = 0;
  std::vector<double> rates_;
  std::optional<double> alone_;
};

}  // namespace p2pdoctor::stress
