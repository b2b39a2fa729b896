#include "engine/check/steps.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "checks/bench/session.hpp"
#include "diagnose/compare/baseline.hpp"
#include "diagnose/compare/requirements.hpp"
#include "diagnose/siblings.hpp"
#include "diagnose/speed.hpp"

namespace p2pdoctor::engine {
namespace {

class SecondLook {
 public:
  SecondLook(probe::Supervisor& supervisor, probe::Load allowed,
             const std::vector<Result>& measurements)
      : supervisor_(supervisor),
        machine_(supervisor.machine()),
        allowed_(allowed),
        results_(measurements) {}

  void measure_baseline(const Baseline& baseline) {
    for (const Baseline::Figure& wanted : baseline.measurements) {
      const auto gpus = diagnose::place_of(machine_, wanted.devices);
      if (!gpus || !has(baseline.due, wanted.test)) continue;
      const std::int64_t bytes = wanted.bytes.value_or(0);
      if (!answer_to(wanted)) measure(wanted.test, *gpus, bench::is_valid_size(bytes) ? bytes : 0);
      // A quick copy is timed only twice, so one that falls short gets further tries.
      for (int tries = 2; tries > 0 && is_quick_and_short(answer_to(wanted)); --tries)
        measure(wanted.test, *gpus);
    }
  }

  void settle_doubts() {
    Machine so_far = machine_;
    so_far.measurements.clear();
    for (const Result& result : results_) so_far.measurements.push_back(result.measurement.value());
    const auto laggards = diagnose::laggards_of(so_far);
    for (const Measurement& quick : so_far.measurements) {
      if (!quick.in(Series::quick) || !quick.value) continue;
      const bool lags =
          std::ranges::find(laggards, &quick, &diagnose::Laggard::measurement) != laggards.end();
      const bool in_doubt = has_link_to_itself(quick) &&
                            (lags || diagnose::looks_low(quick, host_rate(gpus_of(quick))));
      const bool too_low = quick.value < machine_.required.min_bandwidth &&
                           diagnose::is_held_to_minimum(quick, so_far.measurements);
      if (in_doubt || too_low) measure_properly(quick);
    }
  }

 private:
  static std::vector<int> gpus_of(const Measurement& measurement) {
    std::vector<int> gpus{measurement.from.value()};
    if (measurement.to) gpus.push_back(*measurement.to);
    return gpus;
  }

  // A copy, since the next measurement may move the list.
  [[nodiscard]] std::optional<Measurement> latest(const auto& fits) const {
    const auto found = std::find_if(results_.rbegin(), results_.rend(), [&](const Result& result) {
      return result.measurement.value().value && fits(result.measurement.value());
    });
    return found == results_.rend() ? std::nullopt : found->measurement;
  }

  [[nodiscard]] std::optional<Measurement> measurement_of(std::string_view test,
                                                          const std::vector<int>& gpus) const {
    return latest([&](const Measurement& measurement) {
      return measurement.test == test && gpus_of(measurement) == gpus &&
             diagnose::is_large(measurement);
    });
  }

  [[nodiscard]] std::optional<Measurement> answer_to(const Baseline::Figure& wanted) const {
    return latest([&](const Measurement& measurement) {
      return diagnose::answers(machine_, measurement, wanted);
    });
  }

  [[nodiscard]] bool is_quick_and_short(std::optional<Measurement> measurement) const {
    if (!measurement || !measurement->in(Series::quick)) return false;
    diagnose::hold_to_baseline(machine_, *measurement);
    return diagnose::falls_short(*measurement);
  }

  // Beside another program's transfers, a low measurement says nothing about the link.
  [[nodiscard]] bool has_link_to_itself(const Measurement& measurement) const {
    return machine_.source == Source::live &&
           std::ranges::none_of(gpus_of(measurement), [&](int index) {
             return machine_.gpu(index).other_processes.value_or(0) > 0;
           });
  }

  // The slower of a pair's two host links, which a copy through the host cannot beat.
  [[nodiscard]] std::optional<double> host_rate(const std::vector<int>& gpus) const {
    if (gpus.size() < 2) return std::nullopt;
    const auto first = measurement_of(benchmark::quick_host, {gpus.front()});
    const auto second = measurement_of(benchmark::quick_host, {gpus.back()});
    return first && second ? std::min(first->value, second->value) : std::nullopt;
  }

  void measure(std::string_view test, const std::vector<int>& gpus, std::int64_t bytes = 0) {
    if (const Benchmark* which = find_benchmark(test))
      bench::measure_one(supervisor_, allowed_, *which, gpus, bytes);
  }

  void measure_properly(const Measurement& quick) {
    const std::vector<int> gpus = gpus_of(quick);
    const std::string_view test = diagnose::proper_test_for(quick);
    if (!measurement_of(test, gpus)) measure(test, gpus);
    const auto proper = measurement_of(test, gpus);
    if (proper && quick.to && has_link_to_itself(quick) &&
        diagnose::staged_copy_decides(*proper, host_rate(gpus)) &&
        !measurement_of(benchmark::staged_copy, gpus))
      measure(benchmark::staged_copy, gpus);
  }

  probe::Supervisor& supervisor_;
  const Machine& machine_;
  probe::Load allowed_;
  const std::vector<Result>& results_;
};

}  // namespace

void look_again(probe::Supervisor& supervisor, probe::Load allowed,
                const std::vector<Result>& measurements) {
  SecondLook look(supervisor, allowed, measurements);
  if (const auto& baseline = supervisor.machine().required.baseline)
    look.measure_baseline(*baseline);
  look.settle_doubts();
}

}  // namespace p2pdoctor::engine
