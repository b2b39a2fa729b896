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
    Measurement figure = summarise(
        {samples.end() - std::min<std::ptrdiff_t>(std::ssize(samples), 3), samples.end()});
    const bool stable = samples.size() >= 3 && figure.spread <= agreement;
    if (!stable && samples.size() < most_samples &&
        (samples.size() < 2 || std::chrono::steady_clock::now() < give_up))
      continue;
    if (!stable) figure = summarise(samples);
    figure.samples = static_cast<int>(samples.size());
    figure.bytes = static_cast<std::int64_t>(copies.bytes());
    return figure;
  }
}

// Loading waits for running kernels, so it comes before any gate is closed.
void prepare_tma(probe::Rig& rig, const probe::Request& request, const Benchmark& which) {
  if (!which.needs_tma()) return;
  for (const Flow& flow : flows_of(which, request.gpus)) {
    const driver::Context& context = rig.station(flow.starter).context();
    if (const int major = context.attribute(driver::cu::major); major < 9) {
      throw probe::ProbeEnded(
          Outcome::skipped, fmt::format("TMA needs compute capability 9.0, and this GPU has {}.{}",
                                        major, context.attribute(driver::cu::minor)));
    }
    context.load_bulk_kernels();
  }
}

probe::Reply measure(probe::Rig& rig, Workshop& workshop, const probe::Request& request) {
  const Benchmark& which = *find_benchmark(request.test);
  prepare_tma(rig, request, which);
  if (which.staged) rig.disconnect();
  if (which.between_gpus() && !which.staged) rig.connect(request);
  probe::Reply reply{{.result = Outcome::pass}};
  if (which.is_access_latency()) {
    reply.figure = summarise(which.method == Method::counted_write
                                 ? counted_latencies(rig, workshop, request)
                                 : chase_latencies(rig, workshop, request, which));
    if (which.method == Method::counted_write)
      reply.figure->reason = "counted by the kernel, so not comparable with nvbandwidth's figure";
    return reply;
  }
  Copies copies(rig, workshop, request, which);
  copies.fill(request);
  try {
    Measurement figure = sample_until_stable(copies, which.series == Series::brief ? 2 : 9);
    if (request.link_to_read) {
      const std::string bus_id = request.link_to_read->text();
      driver::link_now(bus_id);  // NVML takes longer to start than a copy lasts
      copies.sample([&] { reply.link = driver::link_now(bus_id); });
    }
    reply.figure = std::move(figure);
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

probe::Reply size_up(probe::Rig& rig, Workshop& workshop, const probe::Request& request) {
  const Benchmark& which = *find_benchmark(request.test);
  probe::Reply reply{{.result = Outcome::pass}};
  prepare_tma(rig, request, which);
  if (!which.is_access_latency())
    reply.size = static_cast<std::int64_t>(Copies(rig, workshop, request, which).bytes());
  return reply;
}

}  // namespace

void add_jobs(probe::Jobs& jobs) {
  const auto workshop = std::make_shared<Workshop>();
  jobs[probe::job::size_up] = [workshop](probe::Rig& rig, const probe::Request& request) {
    return size_up(rig, *workshop, request);
  };
  jobs[probe::job::measure] = [workshop](probe::Rig& rig, const probe::Request& request) {
    return measure(rig, *workshop, request);
  };
}

}  // namespace p2pdoctor::bench
