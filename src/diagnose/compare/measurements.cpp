// Bandwidths, beside a baseline's.

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "diagnose/compare/counts.hpp"
#include "diagnose/speed.hpp"

namespace p2pdoctor::diagnose {
namespace {

// From this size on, a larger copy is no faster.
bool give_same_rate(const Measurement& measurement, std::optional<std::int64_t> bytes) {
  constexpr std::int64_t saturating = 64 << 20;
  if (measurement.bytes == bytes || measurement.in(Series::load)) return true;
  return !measurement.in(Series::sweep) && measurement.bytes >= saturating && bytes >= saturating;
}

// The measurements of the paths to NICs, each with the path's name.
std::vector<std::pair<Measurement, std::string>> measurements_of_nics(const Machine& machine) {
  std::vector<std::pair<Measurement, std::string>> measurements;
  for (const NicPath& path : machine.nic_paths) {
    for (const Measurement& measurement : path.measurements)
      measurements.emplace_back(measurement, path.label()).first.from = path.gpu;
  }
  return measurements;
}

void add_nic_shortfall(const Machine& machine, std::vector<Shortfall>& shortfalls) {
  std::optional<Shortfall> worst;
  for (auto& [measurement, path] : measurements_of_nics(machine)) {
    hold_to_baseline(machine, measurement);
    if (!(measurement.baseline > 0) || !falls_short(measurement)) continue;
    const double share = measurement.value.value() / measurement.baseline.value();
    if (!worst || share < worst->share)
      worst = {"nic-bandwidth", fmt::format("{} on {}.", shortfall_of(measurement), path), share};
  }
  if (worst) shortfalls.push_back(*worst);
}

struct Tally {
  std::size_t compared = 0;
  std::size_t missing = 0;  // of tests that this run measured, or set out to
  std::string first_missing{};
  std::vector<std::string> skipped{};  // the other tests
};

Tally tally_of(const Machine& machine, const Baseline& baseline) {
  std::map<std::string_view, std::vector<const Measurement*>> by_test;
  for (const Measurement& measurement : machine.measurements)
    by_test[measurement.test].push_back(&measurement);
  Tally tally;
  for (const Baseline::Figure& wanted : baseline.measurements) {
    if (!place_of(machine, wanted.devices)) continue;
    const auto& measurements = by_test[wanted.test];
    const auto fits = [&](const Measurement* measurement) {
      return answers(machine, *measurement, wanted);
    };
    if (std::ranges::any_of(measurements, fits)) {
      ++tally.compared;
    } else if (measurements.empty() && !has(baseline.due, wanted.test)) {
      add_once(tally.skipped, wanted.test);
    } else if (tally.missing++ == 0) {
      tally.first_missing =
          fmt::format("{}{}", wanted.test, wanted.bytes ? " at " + size_text(*wanted.bytes) : "");
    }
  }
  return tally;
}

bool has_baseline_measurements(const Machine& machine) {
  return machine.required.baseline && !machine.required.baseline->measurements.empty();
}

}  // namespace

bool answers(const Machine& machine, const Measurement& measurement,
             const Baseline::Figure& wanted) {
  const auto& devices = wanted.devices;
  return measurement.value && measurement.from && devices.size() == (measurement.to ? 2U : 1U) &&
         machine.gpu(*measurement.from).bus_id == devices.front() &&
         (!measurement.to || machine.gpu(*measurement.to).bus_id == devices.back()) &&
         measurement.test == wanted.test && give_same_rate(measurement, wanted.bytes);
}

void hold_to_baseline(const Machine& machine, Measurement& measurement) {
  if (!machine.required.baseline) return;
  const Baseline& baseline = *machine.required.baseline;
  for (const Baseline::Figure& wanted :
       measurement.in(Series::nic) ? baseline.nic_measurements : baseline.measurements) {
    if (!answers(machine, measurement, wanted)) continue;
    measurement.baseline = wanted.value;
    measurement.required =
        std::max(measurement.required.value_or(0), wanted.value * (1 - baseline.tolerance));
    return;
  }
}

std::vector<Shortfall> baseline_shortfalls(const Machine& machine) {
  std::vector<Shortfall> shortfalls = short_counts(machine);
  add_nic_shortfall(machine, shortfalls);
  const auto share = [](const Measurement& measurement) {
    return measurement.value.value() / measurement.baseline.value();
  };
  const Measurement* worst = nullptr;
  std::size_t count = 0;
  for (const Measurement& measurement : machine.measurements) {
    if (!(measurement.baseline > 0) || !falls_short(measurement)) continue;
    ++count;
    if (!worst || share(measurement) < share(*worst)) worst = &measurement;
  }
  if (!worst) return shortfalls;
  const int from = worst->from.value_or(0);
  shortfalls.push_back(
      {"bandwidth",
       fmt::format("{} on {}{}.", shortfall_of(*worst),
                   worst->to ? fmt::format("{}->{}", from, *worst->to) : gpu_list({from}),
                   count > 1 ? fmt::format("; {} figures fall short", count) : ""),
       share(*worst)});
  return shortfalls;
}

std::string baseline_gap(const Machine& machine) {
  if (!has_baseline_measurements(machine)) return {};
  const Tally tally = tally_of(machine, machine.required.baseline.value());
  if (tally.missing > 0) {
    return fmt::format("{} of the baseline's figures went unmeasured, such as {}", tally.missing,
                       tally.first_missing);
  }
  return tally.compared == 0 ? "none of the baseline's figures was measured" : "";
}

std::vector<std::string> not_compared(const Machine& machine) {
  if (!has_baseline_measurements(machine)) return {};
  const Baseline& baseline = machine.required.baseline.value();
  std::vector<std::string> all = tally_of(machine, baseline).skipped;
  if (constexpr std::size_t most = 3; all.size() > most) {
    const std::size_t more = all.size() - (most - 1);
    all.resize(most - 1);
    all.push_back(count_of(more, "more test"));
  }
  const auto measured = measurements_of_nics(machine);
  for (const Baseline::Figure& wanted : baseline.nic_measurements) {
    const auto fits = [&](const auto& entry) { return answers(machine, entry.first, wanted); };
    if (place_of(machine, wanted.devices) && std::ranges::none_of(measured, fits))
      add_once(all, wanted.test);
  }
  for (const auto& list : {unseen_counts(machine), baseline.left_out})
    all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<std::string> remarks_on_baseline(const Machine& machine) {
  if (!has_baseline_measurements(machine)) return {};
  const Baseline& baseline = machine.required.baseline.value();
  std::string remark = fmt::format(
      "Compared with the baseline{}: {} of its {}, with a tolerance of {:g}%.",
      baseline.time.empty() ? "" : " of " + baseline.time, tally_of(machine, baseline).compared,
      count_of(baseline.measurements.size(), "figure"), baseline.tolerance * 100);
  if (const auto rest = not_compared(machine); !rest.empty())
    remark += " NOT compared: " + join(rest, ", ") + ".";
  const std::string gap = baseline_gap(machine);
  if (gap.empty()) return {remark};
  return {remark, "The baseline is not shown to be met: " + gap + "."};
}

}  // namespace p2pdoctor::diagnose
