#include "checks/bench/worker/jobs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "base/text.hpp"
#include "checks/bench/worker/copies.hpp"
#include "driver/inventory.hpp"

namespace p2pdoctor::bench {
namespace {

Measurement summarise(std::vector<double> samples) {
  std::ranges::sort(samples);
  const double median = samples[samples.size() / 2];
  return {.value = median,
          .samples = static_cast<int>(samples.size()),
          .spread = (samples.back() - samples.front()) / median};
}

// Until the last three agree, or it has taken too long.
Measurement sample_until_stable(Copies& copies, std::size_t most_samples) {
  constexpr double agreement = 0.02;
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  std::vector<double> samples;
  while (true) {
    samples.push_back(copies.sample());
    Measurement measurement = summarise(
        {samples.end() - std::min<std::ptrdiff_t>(std::ssize(samples), 3), samples.end()});
    const bool stable = samples.size() >= 3 && measurement.spread <= agreement;
    if (!stable && samples.size() < most_samples &&
        (samples.size() < 2 || std::chrono::steady_clock::now() < give_up))
      continue;
    if (!stable) measurement = summarise(samples);
    measurement.samples = static_cast<int>(samples.size());
    measurement.bytes = static_cast<std::int64_t>(copies.bytes());
    return measurement;
  }
}

// Loading waits for running kernels, so it comes before any gate is closed.
void prepare_tma(probe::PeerContexts& contexts, const probe::Request& request,
                 const Benchmark& which) {
  if (!which.needs_tma()) return;
  for (const Flow& flow : flows_of(which, request.gpus)) {
    const driver::Context& context = contexts.station(flow.starter).context();
    if (const int major = context.attribute(driver::cu::major); major < 9) {
      throw probe::ProbeEnded(
          Outcome::skipped, fmt::format("TMA needs compute capability 9.0, and this GPU has {}.{}",
                                        major, context.attribute(driver::cu::minor)));
    }
    context.load_bulk_kernels();
  }
}

probe::Reply measure(probe::PeerContexts& contexts, BenchBuffers& buffers,
                     const probe::Request& request) {
  const Benchmark& which = *find_benchmark(request.test);
  prepare_tma(contexts, request, which);
  if (which.staged) contexts.disconnect();
  if (which.between_gpus() && !which.staged) contexts.connect(request);
  probe::Reply reply{{.result = Outcome::pass}};
  if (which.is_access_latency()) {
    reply.measurement = summarise(which.method == Method::counted_write
                                      ? counted_latencies(contexts, buffers, request)
                                      : chase_latencies(contexts, buffers, request, which));
    if (which.method == Method::counted_write)
      reply.measurement->reason =
          "counted by the kernel, so not comparable with nvbandwidth's figure";
    return reply;
  }
  Copies copies(contexts, buffers, request, which);
  copies.fill(request);
  try {
    Measurement measurement = sample_until_stable(copies, which.series == Series::quick ? 2 : 9);
    if (request.link_to_read) {
      const std::string bus_id = request.link_to_read->text();
      driver::link_now(bus_id);  // NVML takes longer to start than a copy lasts
      copies.sample([&] { reply.link = driver::link_now(bus_id); });
    }
    reply.measurement = std::move(measurement);
  } catch (const probe::ProbeEnded& ended) {
    reply = {ended.result()};
    if (const auto flow = copies.find_culprit(reply.result)) {
      const Place& far = flow->source.host || flow->source.gpu.index != flow->starter.index
                             ? flow->source
                             : flow->destination;
      reply.culprit = {flow->starter.index};
      add_once(reply.culprit, far.gpu.index);
    }
  }
  reply.size = static_cast<std::int64_t>(copies.bytes());
  return reply;
}

probe::Reply size_up(probe::PeerContexts& contexts, BenchBuffers& buffers,
                     const probe::Request& request) {
  const Benchmark& which = *find_benchmark(request.test);
  probe::Reply reply{{.result = Outcome::pass}};
  prepare_tma(contexts, request, which);
  if (!which.is_access_latency())
    reply.size = static_cast<std::int64_t>(Copies(contexts, buffers, request, which).bytes());
  return reply;
}

}  // namespace

void add_jobs(probe::Jobs& jobs) {
  const auto buffers = std::make_shared<BenchBuffers>();
  jobs[probe::job::size_up] = [buffers](probe::PeerContexts& contexts,
                                        const probe::Request& request) {
    return size_up(contexts, *buffers, request);
  };
  jobs[probe::job::measure] = [buffers](probe::PeerContexts& contexts,
                                        const probe::Request& request) {
    return measure(contexts, *buffers, request);
  };
}

}  // namespace p2pdoctor::bench
