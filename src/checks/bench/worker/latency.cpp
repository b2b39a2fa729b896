#include "checks/bench/worker/jobs.hpp"

#include "supervise/worker/mismatch.hpp"

namespace p2pdoctor::bench {
namespace {

constexpr unsigned hops = 1024;

struct Timed {
  double nanoseconds;  // for each hop
  kernels::Tally tally;
};

// Times the kernel that `launch` starts, of which one block reports.
Timed time_hops(BenchBuffers& buffers, const GpuContext& station, const Lane& lane,
                const std::function<void()>& launch) {
  const driver::Context& context = station.context();
  volatile unsigned long long& gate = buffers.gate(station);
  const unsigned long long open = gate + 1;
  station.clear_tally();
  context.launch("gate", {1, 1},
                 kernels::GateArgs{reinterpret_cast<Address>(&gate), open, 1 << 20});
  driver::cuda().event_record(lane.start.get(), context.stream());
  launch();
  driver::cuda().event_record(lane.end.get(), context.stream());
  gate = open;
  const kernels::Tally tally = station.read_tally(1);
  float milliseconds = 0;
  driver::cuda().event_elapsed(&milliseconds, lane.start.get(), lane.end.get());
  return {milliseconds * 1e6 / hops, tally};
}

}  // namespace

std::vector<double> chase_latencies(probe::PeerContexts& contexts, BenchBuffers& buffers,
                                    const probe::Request& request, const Benchmark& which) {
  constexpr unsigned samples = 12;
  constexpr unsigned words_per_sample =
      hops * 18;  // a hop is 16 words, or up to 18 after a wrong one
  const Place far{request.gpus.back(), !which.between_gpus()};
  const probe::Layout layout = probe::layout_for(request, probe::bench_stream, 0,
                                                 std::size_t{samples} * words_per_sample * 8);
  buffers.prepare(contexts, {{far, layout.words * 8}});
  const Address buffer = buffers.lend(far, layout.words * 8);
  contexts.station(far.gpu).fill(buffer, layout);

  const GpuContext& reader = contexts.station(request.gpus.front());
  const driver::Context& context = reader.context();
  const Lane& lane = buffers.lend_lane(contexts, request.gpus.front());
  const unsigned multiprocessors = context.full_grid().blocks / 2;
  std::vector<double> latencies;
  for (unsigned sample = 0; sample < samples; ++sample) {
    // Each sample reads lines that none has read before, so no cache can answer.
    const auto [nanoseconds, tally] = time_hops(buffers, reader, lane, [&] {
      context.launch(which.needs_tma() ? "chase_bulk" : "chase", {multiprocessors, 1},
                     kernels::ChaseArgs{buffer, layout, reader.tally(),
                                        layout.begin + sample * words_per_sample, hops,
                                        sample * multiprocessors / samples});
    });
    if (tally.wrong > 0)
      throw probe::ProbeEnded(
          probe::describe_word(layout, tally.sample_index, tally.sample_word, tally.wrong));
    latencies.push_back(nanoseconds);
  }
  return latencies;
}

std::vector<double> counted_latencies(probe::PeerContexts& contexts, BenchBuffers& buffers,
                                      const probe::Request& request) {
  constexpr unsigned samples = 5;
  constexpr std::size_t bytes = std::size_t{hops} * 16;
  constexpr std::size_t guarded_bytes = bytes + 2 * probe::guard_bytes;
  const Place far{request.gpus.back()};
  buffers.prepare(contexts, {{far, guarded_bytes + probe::guard_bytes}});
  const Address buffer = buffers.lend(far, guarded_bytes);
  const Address counter = buffers.lend(far, probe::guard_bytes);
  const GpuContext& owner = contexts.station(far.gpu);
  const GpuContext& writer = contexts.station(request.gpus.front());
  const Lane& lane = buffers.lend_lane(contexts, request.gpus.front());
  std::vector<double> latencies;
  for (unsigned sample = 0; sample < samples; ++sample) {
    const probe::Layout layout = probe::layout_for(request, probe::bench_stream, sample, bytes);
    owner.poison(buffer, layout);
    const auto [nanoseconds, tally] = time_hops(buffers, writer, lane, [&] {
      const kernels::StretchArgs data{buffer + layout.begin * 8, layout.key, layout.begin,
                                      bytes / 8, writer.tally()};
      writer.context().launch("write_counted", {1, 1},
                              kernels::CountedArgs{data, counter, 1 << 18});
    });
    if (tally.expired > 0)
      throw probe::ProbeEnded(Outcome::error, "a count written to the peer could not be read back");
    owner.check(buffer, layout);
    latencies.push_back(nanoseconds);
  }
  return latencies;
}

}  // namespace p2pdoctor::bench
