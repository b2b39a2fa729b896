#include "diagnose/speed.hpp"

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "diagnose/links.hpp"
#include "model/report/report.hpp"

namespace p2pdoctor::diagnose {
namespace {

// The share of its link, and of its staged copy, below which a figure is judged.
struct Bar {
  double of_link;
  double of_staged;
};
constexpr Bar slow_bar{0.25, 0.5};
constexpr Bar lagging_bar{0.45, 0.7};  // healthy links reach 0.7 to 0.9 of their raw rate
constexpr double noise_factor = 1.25;

// A plain copy in one direction, large enough for its rate to be the link's.
const Benchmark* one_way_copy(const Measurement& figure) {
  const Benchmark* which = figure.benchmark();
  const bool large = figure.value && is_large(figure);
  return large && which && which->is_bandwidth() && !which->two_way &&
                 which->series != Series::sweep && which->series != Series::load
             ? which
             : nullptr;
}

// Why the figure is below the bar, or nothing.
std::string why_below(Bar bar, const Measurement& figure) {
  const double value = figure.value.value_or(0);
  if (figure.limit) {
    // Each copy takes a few microseconds to start, which matters for small ones on fast links.
    const double gigabytes =
        static_cast<double>(figure.bytes.value_or(std::int64_t{1} << 30)) / 1e9;
    const double reachable = gigabytes / (gigabytes / *figure.limit + 5e-6);
    if (value < bar.of_link * reachable)
      return fmt::format("{:.3g} GB/s on a link that allows {:.3g}", value, *figure.limit);
  }
  if (!figure.through_host || value >= bar.of_staged * *figure.through_host) return {};
  return fmt::format("{:.3g} GB/s with P2P, and {:.3g} through the host", value,
                     *figure.through_host);
}

}  // namespace

void set_limit(const Machine& machine, Measurement& figure) {
  figure.limit = figure.share = std::nullopt;
  const Benchmark* which = figure.benchmark();
  if (!figure.from || !figure.is_bandwidth() || (which && (which->staged || which->summed))) return;
  const Pair* pair = figure.to ? machine.pair(*figure.from, *figure.to) : nullptr;
  if (pair && !pair->claimed.is(false)) figure.limit = pair_limit(machine, *pair);
  if (!pair && which && which->with_host())
    figure.limit = host_limit(machine, machine.gpu(*figure.from));
  // A figure above the limit shows that the data took another way, such as NVLink to the CPU.
  if (figure.limit && figure.value > *figure.limit * 1.1) figure.limit.reset();
  if (figure.limit && figure.value) figure.share = *figure.value / *figure.limit;
}

void set_nic_limit(const Machine& machine, const Subject& path, Measurement& figure) {
  for (const NicPath& each : machine.nic_paths) {
    if (machine.subject(each.id()) == path) figure.limit = nic_path_limit(machine, each);
  }
  if (figure.limit && figure.value) figure.share = *figure.value / *figure.limit;
}

void set_limits(Machine& machine) {
  for (Measurement& figure : machine.measurements) set_limit(machine, figure);
}

std::vector<Measurement> with_staged_rates(std::vector<Measurement> figures) {
  std::map<std::pair<std::optional<int>, std::optional<int>>, std::optional<double>> rates;
  for (const Measurement& figure : figures) {
    if (const Benchmark* which = one_way_copy(figure); which && which->staged && figure.to)
      rates[{figure.from, figure.to}] = figure.value;
  }
  for (Measurement& figure : figures) {
    if (const auto rate = rates.find({figure.from, figure.to}); rate != rates.end())
      figure.through_host = rate->second;
  }
  return figures;
}

std::string why_slow(const Measurement& figure) {
  if (figure.in(Series::nic)) return figure.value ? why_below(slow_bar, figure) : "";
  // Sharing a link is healthy, so a figure under stress is held to its share of it.
  if (figure.alone && figure.value) {
    const double whole = std::min(*figure.alone, figure.limit.value_or(*figure.alone));
    const double share = whole / std::max(figure.sharers.value_or(1), 1);
    if (*figure.value >= slow_bar.of_link * share) return {};
    return fmt::format(
        "{:.3g} GB/s beside other pairs, where its fair share is {:.3g}, and {:.3g} alone",
        *figure.value, share, *figure.alone);
  }
  // The brief copy is timed only twice, which is too little to condemn a link.
  const Benchmark* which = one_way_copy(figure);
  return which && which->shape == Shape::pair && !which->staged && which->series != Series::brief
             ? why_below(slow_bar, figure)
             : "";
}

bool is_plain_copy(const Measurement& figure) {
  const Benchmark* which = one_way_copy(figure);
  return which && !which->staged && (which->shape == Shape::host || which->shape == Shape::pair);
}

bool looks_low(const Measurement& brief, std::optional<double> host_rate) {
  return is_plain_copy(brief) && (!why_below(lagging_bar, brief).empty() ||
                                  (host_rate && staged_copy_decides(brief, host_rate)));
}

bool staged_copy_decides(const Measurement& figure, std::optional<double> host_rate) {
  constexpr double margin = 1.2;  // the host's rate is itself a brief figure
  return why_slow(figure).empty() &&
         (!host_rate || figure.value < slow_bar.of_staged * margin * *host_rate);
}

std::string_view proper_test_for(const Measurement& brief) {
  return brief.to ? benchmark::peer_write : benchmark::from_host;
}

const Measurement* proper_figure_for(const Measurement& figure,
                                     const std::vector<Measurement>& all) {
  if (!figure.in(Series::brief)) return nullptr;
  const auto found = std::find_if(all.rbegin(), all.rend(), [&](const Measurement& other) {
    return other.from == figure.from && other.to == figure.to && other.value && is_large(other) &&
           other.test == proper_test_for(figure);
  });
  return found == all.rend() ? nullptr : &*found;
}

std::optional<double> ceiling_of(const Machine& machine, const Measurement& figure) {
  const Benchmark* which = figure.benchmark();
  if (!figure.from || !which || !which->is_bandwidth()) return std::nullopt;
  const Pair* pair = figure.to ? machine.pair(*figure.from, *figure.to) : nullptr;
  if (pair && !which->staged && !pair->claimed.is(false)) return pair_limit(machine, *pair);
  if (!pair && !which->with_host()) return std::nullopt;
  return std::min(host_limit(machine, machine.gpu(*figure.from)),
                  host_limit(machine, machine.gpu(figure.to.value_or(*figure.from))));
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

std::string shortfall_of(const Measurement& figure) {
  if (figure.baseline) {
    return fmt::format("{:.3g} GB/s is required (the baseline has {:.3g}), and {} reaches {:.3g}",
                       figure.required.value_or(0), *figure.baseline, figure.test,
                       figure.value.value_or(0));
  }
  return fmt::format("{:g} GB/s is required, and {} reaches {:.3g}", figure.required.value_or(0),
                     figure.test, figure.value.value_or(0));
}

std::vector<Lag> lags_of(const Machine& machine) {
  const std::vector<Measurement> figures = with_staged_rates(machine.measurements);
  std::vector<Lag> lags;
  for (std::size_t i = 0; i < figures.size(); ++i) {
    const Measurement& figure = figures[i];
    const Benchmark* which = one_way_copy(figure);
    if (!which || !figure.from || which->staged) continue;
    const Pair* pair = figure.to ? machine.pair(*figure.from, *figure.to) : nullptr;
    const bool over_a_link = pair && !pair->claimed.is(false) && machine.source != Source::loopback;
    if (which->shape != Shape::host && !(which->shape == Shape::pair && over_a_link)) continue;
    const std::string why = why_below(lagging_bar, figure);
    if (why.empty() || proper_figure_for(figure, figures)) continue;
    Evidence evidence = figure.evidence.value_or(Evidence{figure.test});
    evidence.text = fmt::format(
        "{}: {}", pair ? pair->label() : fmt::format("GPU {} and the host", *figure.from), why);
    lags.push_back({&machine.measurements[i], pair, evidence});
  }
  return lags;
}

}  // namespace p2pdoctor::diagnose
