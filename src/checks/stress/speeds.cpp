#include "checks/stress/speeds.hpp"

#include <cmath>

namespace p2pdoctor::stress {
namespace {

std::string name_on(PairId link, const std::string& mode) {
  return link.from == link.to ? std::string(benchmark::stress_host) : mode;
}

std::optional<int> far_end(PairId link) {
  return link.from == link.to ? std::nullopt : std::optional(link.to);
}

}  // namespace

void Speeds::add(PairId link, const std::string& mode, const Measurement& measurement, int sharers,
                 std::size_t step) {
  Total& total = totals_[{link, name_on(link, mode)}];
  run_.bytes += measurement.bytes.value_or(0);
  total.measurement.bytes = total.measurement.bytes.value_or(0) + measurement.bytes.value_or(0);
  total.measurement.samples =
      std::min(total.measurement.samples.value_or(0) + measurement.samples.value_or(0), 1 << 29);
  total.measurement.sharers = std::max(total.measurement.sharers.value_or(1), sharers);
  if (measurement.alone) total.measurement.alone = measurement.alone;
  if (!measurement.value) return;
  for (Mean* mean : {&total.rate, &curves_[link].at(step)}) {
    mean->sum += *measurement.value;
    ++mean->count;
  }
}

probe::Test Speeds::test_of(PairId link, const std::string& mode, const Coverage& covered) {
  if (link.from == link.to) return {name_on(link, mode), SubjectKind::gpu, {link.from}, covered};
  return {mode, SubjectKind::pair, {link.from, link.to}, covered};
}

void Speeds::record(probe::Supervisor& supervisor, const Coverage& covered) const {
  for (const auto& [key, total] : totals_) {
    const probe::Test test = test_of(key.first, key.second, covered);
    if (total.rate.count == 0 || supervisor.progress().failure(test.gpus)) continue;
    Measurement measurement = total.measurement;
    measurement.test = test.name;
    measurement.from = key.first.from;
    measurement.to = far_end(key.first);
    measurement.value = total.rate.sum / total.rate.count;
    // Contexts on one GPU take turns, and share no link.
    if (supervisor.machine().source == Source::loopback) measurement.alone.reset();
    supervisor.record(test,
                      {.result = {.result = Outcome::pass, .bytes = measurement.bytes.value_or(0)},
                       .measurement = measurement});
  }
  for (const auto& [link, means] : curves_) {
    Curve& curve = run_.speeds.emplace_back(Curve{link.from, far_end(link)});
    for (std::size_t step = 0; step < timeline_steps; ++step) {
      const Mean& mean = means.at(step);
      if (mean.count > 0) curve.values[step] = std::round(mean.sum / mean.count * 100) / 100;
    }
  }
}

}  // namespace p2pdoctor::stress
