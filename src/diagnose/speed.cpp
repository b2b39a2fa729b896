#include "diagnose/speed.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "diagnose/links.hpp"
#include "model/report/report.hpp"

namespace p2pdoctor::diagnose {
namespace {

// The share of its link, and of its staged copy, below which a measurement is judged.
struct Threshold {
  double of_link;
  double of_staged;
};
constexpr Threshold slow_threshold{0.25, 0.5};
constexpr Threshold lagging_threshold{0.45,
                                      0.7};  // healthy links reach 0.7 to 0.9 of their raw rate
constexpr double noise_factor = 1.25;

// A plain copy in one direction, large enough for its rate to be the link's.
const Benchmark* one_way_copy(const Measurement& measurement) {
  const Benchmark* which = measurement.benchmark();
  const bool large = measurement.value && is_large(measurement);
  return large && which && which->is_bandwidth() && !which->two_way &&
                 which->series != Series::sweep && which->series != Series::load
             ? which
             : nullptr;
}

// Why the measurement is below the threshold, or nothing.
std::string why_below(Threshold threshold, const Measurement& measurement) {
  const double value = measurement.value.value_or(0);
  if (measurement.limit) {
    // Each copy takes a few microseconds to start, which matters for small ones on fast links.
    const double gigabytes =
        static_cast<double>(measurement.bytes.value_or(std::int64_t{1} << 30)) / 1e9;
    const double reachable = gigabytes / (gigabytes / *measurement.limit + 5e-6);
    if (value < threshold.of_link * reachable)
      return fmt::format("{:.3g} GB/s on a link that allows {:.3g}", value, *measurement.limit);
  }
  if (!measurement.through_host || value >= threshold.of_staged * *measurement.through_host)
    return {};
  return fmt::format("{:.3g} GB/s with P2P, and {:.3g} through the host", value,
                     *measurement.through_host);
}

}  // namespace

void set_limit(const Machine& machine, Measurement& measurement) {
  measurement.limit = measurement.share = std::nullopt;
  const Benchmark* which = measurement.benchmark();
  if (!measurement.from || !measurement.is_bandwidth() ||
      (which && (which->staged || which->summed)))
    return;
  const Pair* pair = measurement.to ? machine.pair(*measurement.from, *measurement.to) : nullptr;
  if (pair && !pair->claimed.is(false)) measurement.limit = pair_limit(machine, *pair);
  if (!pair && which && which->with_host())
    measurement.limit = host_limit(machine, machine.gpu(*measurement.from));
  // A measurement above the limit shows that the data took another way, such as NVLink to the CPU.
  if (measurement.limit && measurement.value > *measurement.limit * 1.1) measurement.limit.reset();
  if (measurement.limit && measurement.value)
    measurement.share = *measurement.value / *measurement.limit;
}

void set_nic_limit(const Machine& machine, const Subject& path, Measurement& measurement) {
  for (const NicPath& each : machine.nic_paths) {
    if (machine.subject(each.id()) == path) measurement.limit = nic_path_limit(machine, each);
  }
  if (measurement.limit && measurement.value)
    measurement.share = *measurement.value / *measurement.limit;
}

void set_limits(Machine& machine) {
  for (Measurement& measurement : machine.measurements) set_limit(machine, measurement);
}

std::vector<Measurement> with_staged_rates(std::vector<Measurement> measurements) {
  std::map<std::pair<std::optional<int>, std::optional<int>>, std::optional<double>> rates;
  for (const Measurement& measurement : measurements) {
    if (const Benchmark* which = one_way_copy(measurement);
        which && which->staged && measurement.to)
      rates[{measurement.from, measurement.to}] = measurement.value;
  }
  for (Measurement& measurement : measurements) {
    if (const auto rate = rates.find({measurement.from, measurement.to}); rate != rates.end())
      measurement.through_host = rate->second;
  }
  return measurements;
}

std::string why_slow(const Measurement& measurement) {
  if (is_network_test(measurement.test)) {
    if (!measurement.value || !(measurement.value < measurement.limit)) return {};
    return measurement.reason.empty() ? fmt::format("{:.3g} GB/s", *measurement.value)
                                      : measurement.reason;
  }
  if (measurement.in(Series::nic))
    return measurement.value ? why_below(slow_threshold, measurement) : "";
  // Sharing a link is healthy, so a measurement under stress is held to its share of it.
  if (measurement.alone && measurement.value) {
    const double whole =
        std::min(*measurement.alone, measurement.limit.value_or(*measurement.alone));
    const double share = whole / std::max(measurement.sharers.value_or(1), 1);
    if (*measurement.value >= slow_threshold.of_link * share) return {};
    return fmt::format(
        "{:.3g} GB/s beside other pairs, where its fair share is {:.3g}, and {:.3g} alone",
        *measurement.value, share, *measurement.alone);
  }
  // The quick copy is timed only twice, which is too little to condemn a link.
  const Benchmark* which = one_way_copy(measurement);
  return which && which->shape == Shape::pair && !which->staged && which->series != Series::quick
             ? why_below(slow_threshold, measurement)
             : "";
}

bool is_plain_copy(const Measurement& measurement) {
  const Benchmark* which = one_way_copy(measurement);
  return which && !which->staged && (which->shape == Shape::host || which->shape == Shape::pair);
}

bool looks_low(const Measurement& quick, std::optional<double> host_rate) {
  return is_plain_copy(quick) && (!why_below(lagging_threshold, quick).empty() ||
                                  (host_rate && staged_copy_decides(quick, host_rate)));
}

bool staged_copy_decides(const Measurement& measurement, std::optional<double> host_rate) {
  constexpr double margin = 1.2;  // the host's rate is itself a quick measurement
  return why_slow(measurement).empty() &&
         (!host_rate || measurement.value < slow_threshold.of_staged * margin * *host_rate);
}

std::string_view proper_test_for(const Measurement& quick) {
  return quick.to ? benchmark::peer_write : benchmark::from_host;
}

const Measurement* proper_measurement_for(const Measurement& measurement,
                                          const std::vector<Measurement>& all) {
  if (!measurement.in(Series::quick)) return nullptr;
  const auto found = std::find_if(all.rbegin(), all.rend(), [&](const Measurement& other) {
    return other.from == measurement.from && other.to == measurement.to && other.value &&
           is_large(other) && other.test == proper_test_for(measurement);
  });
  return found == all.rend() ? nullptr : &*found;
}

std::optional<double> ceiling_of(const Machine& machine, const Measurement& measurement) {
  const Benchmark* which = measurement.benchmark();
  if (!measurement.from || !which || !which->is_bandwidth()) return std::nullopt;
  const Pair* pair = measurement.to ? machine.pair(*measurement.from, *measurement.to) : nullptr;
  if (pair && !which->staged && !pair->claimed.is(false)) return pair_limit(machine, *pair);
  if (!pair && !which->with_host()) return std::nullopt;
  return std::min(host_limit(machine, machine.gpu(*measurement.from)),
                  host_limit(machine, machine.gpu(measurement.to.value_or(*measurement.from))));
}

bool differ_beyond_noise(double before, double after) {
  return std::max(before, after) > noise_factor * std::min(before, after);
}

bool links_account_for(double ceiling_before, double ceiling_after, double ratio) {
  if (ceiling_before <= 0 || ceiling_after <= 0) return false;
  const double allowed = ceiling_after / ceiling_before;
  return ratio < 1 ? allowed < 1 && ratio * noise_factor >= allowed
                   : allowed > 1 && ratio <= allowed * noise_factor;
}

std::string shortfall_of(const Measurement& measurement) {
  if (measurement.baseline) {
    return fmt::format("{:.3g} GB/s is required (the baseline has {:.3g}), and {} reaches {:.3g}",
                       measurement.required.value_or(0), *measurement.baseline, measurement.test,
                       measurement.value.value_or(0));
  }
  return fmt::format("{:g} GB/s is required, and {} reaches {:.3g}",
                     measurement.required.value_or(0), measurement.test,
                     measurement.value.value_or(0));
}

std::vector<Lag> lags_of(const Machine& machine) {
  const std::vector<Measurement> measurements = with_staged_rates(machine.measurements);
  std::vector<Lag> lags;
  for (std::size_t i = 0; i < measurements.size(); ++i) {
    const Measurement& measurement = measurements[i];
    const Benchmark* which = one_way_copy(measurement);
    if (!which || !measurement.from || which->staged) continue;
    const Pair* pair = measurement.to ? machine.pair(*measurement.from, *measurement.to) : nullptr;
    const bool over_a_link = pair && !pair->claimed.is(false) && machine.source != Source::loopback;
    if (which->shape != Shape::host && !(which->shape == Shape::pair && over_a_link)) continue;
    const std::string why = why_below(lagging_threshold, measurement);
    if (why.empty() || proper_measurement_for(measurement, measurements)) continue;
    Evidence evidence = measurement.evidence.value_or(Evidence{measurement.test});
    evidence.text = fmt::format(
        "{}: {}", pair ? pair->label() : fmt::format("GPU {} and the host", *measurement.from),
        why);
    lags.push_back({&machine.measurements[i], pair, evidence});
  }
  return lags;
}

}  // namespace p2pdoctor::diagnose
