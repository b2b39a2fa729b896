// Bandwidths, beside a baseline's.

#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "diagnose/compare/counts.hpp"
#include "diagnose/speed.hpp"

namespace p2pdoctor::diagnose {
namespace {

// From this size on, a larger copy is no faster.
bool give_same_rate(const Measurement& figure, std::optional<std::int64_t> bytes) {
  constexpr std::int64_t saturating = 64 << 20;
  if (figure.bytes == bytes || figure.in(Series::load)) return true;
  return !figure.in(Series::sweep) && figure.bytes >= saturating && bytes >= saturating;
}

// The figures of the paths to NICs, each with the path's name.
std::vector<std::pair<Measurement, std::string>> figures_of_nics(const Machine& machine) {
  std::vector<std::pair<Measurement, std::string>> figures;
  for (const NicPath& path : machine.nic_paths) {
    for (const Measurement& figure : path.measurements)
      figures.emplace_back(figure, path.label()).first.from = path.gpu;
  }
  return figures;
}

void add_nic_shortfall(const Machine& machine, std::vector<Shortfall>& shortfalls) {
  std::optional<Shortfall> worst;
  for (auto& [figure, path] : figures_of_nics(machine)) {
    hold_to_baseline(machine, figure);
    if (!(figure.baseline > 0) || !falls_short(figure)) continue;
    const double share = figure.value.value() / figure.baseline.value();
    if (!worst || share < worst->share)
      worst = {"nic-bandwidth", fmt::format("{} on {}.", shortfall_of(figure), path), share};
  }
  if (worst) shortfalls.push_back(*worst);
}

struct Comparison {
  std::size_t compared = 0;
  std::size_t missing = 0;  // of tests that this run measured, or set out to
  std::string first_missing{};
  std::vector<std::string> skipped{};  // the other tests
};

Comparison coverage_of(const Machine& machine, const Baseline& baseline) {
  std::map<std::string_view, std::vector<const Measurement*>> by_test;
  for (const Measurement& figure : machine.measurements) by_test[figure.test].push_back(&figure);
  Comparison coverage;
  for (const Baseline::Figure& wanted : baseline.figures) {
    if (!place_of(machine, wanted.devices)) continue;
    const auto& figures = by_test[wanted.test];
    const auto fits = [&](const Measurement* figure) { return answers(machine, *figure, wanted); };
    if (std::ranges::any_of(figures, fits)) {
      ++coverage.compared;
    } else if (figures.empty() && !has(baseline.due, wanted.test)) {
      add_once(coverage.skipped, wanted.test);
    } else if (coverage.missing++ == 0) {
      coverage.first_missing =
          fmt::format("{}{}", wanted.test, wanted.bytes ? " at " + size_text(*wanted.bytes) : "");
    }
  }
  return coverage;
}

bool has_baseline_figures(const Machine& machine) {
  return machine.required.baseline && !machine.required.baseline->figures.empty();
}

}  // namespace

bool answers(const Machine& machine, const Measurement& figure, const Baseline::Figure& wanted) {
  const auto& devices = wanted.devices;
  return figure.value && figure.from && devices.size() == (figure.to ? 2U : 1U) &&
         machine.gpu(*figure.from).bus_id == devices.front() &&
         (!figure.to || machine.gpu(*figure.to).bus_id == devices.back()) &&
         figure.test == wanted.test && give_same_rate(figure, wanted.bytes);
}

void hold_to_baseline(const Machine& machine, Measurement& figure) {
  if (!machine.required.baseline) return;
  const Baseline& baseline = *machine.required.baseline;
  for (const Baseline::Figure& wanted :
       figure.in(Series::nic) ? baseline.nic_figures : baseline.figures) {
    if (!answers(machine, figure, wanted)) continue;
    figure.baseline = wanted.value;
    figure.required =
        std::max(figure.required.value_or(0), wanted.value * (1 - baseline.tolerance));
    return;
  }
}

std::vector<Shortfall> baseline_shortfalls(const Machine& machine) {
  std::vector<Shortfall> shortfalls = short_counts(machine);
  add_nic_shortfall(machine, shortfalls);
  const auto share = [](const Measurement& figure) {
    return figure.value.value() / figure.baseline.value();
  };
  const Measurement* worst = nullptr;
  std::size_t count = 0;
  for (const Measurement& figure : machine.measurements) {
    if (!(figure.baseline > 0) || !falls_short(figure)) continue;
    ++count;
    if (!worst || share(figure) < share(*worst)) worst = &figure;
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
  if (!has_baseline_figures(machine)) return {};
  const Comparison coverage = coverage_of(machine, machine.required.baseline.value());
  if (coverage.missing > 0) {
    return fmt::format("{} of the baseline's figures went unmeasured, such as {}", coverage.missing,
                       coverage.first_missing);
  }
  return coverage.compared == 0 ? "none of the baseline's figures was measured" : "";
}

std::vector<std::string> not_compared(const Machine& machine) {
  if (!has_baseline_figures(machine)) return {};
  const Baseline& baseline = machine.required.baseline.value();
  std::vector<std::string> all = coverage_of(machine, baseline).skipped;
  if (constexpr std::size_t most = 3; all.size() > most) {
    const std::size_t more = all.size() - (most - 1);
    all.resize(most - 1);
    all.push_back(count_of(more, "more test"));
  }
  const auto measured = figures_of_nics(machine);
  for (const Baseline::Figure& wanted : baseline.nic_figures) {
    const auto fits = [&](const auto& entry) { return answers(machine, entry.first, wanted); };
    if (place_of(machine, wanted.devices) && std::ranges::none_of(measured, fits))
      add_once(all, wanted.test);
  }
  for (const auto& list : {unseen_counts(machine), baseline.left_out})
    all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::vector<std::string> remarks_on_baseline(const Machine& machine) {
  if (!has_baseline_figures(machine)) return {};
  const Baseline& baseline = machine.required.baseline.value();
  std::string remark = fmt::format(
      "Compared with the baseline{}: {} of its {}, with a tolerance of {:g}%.",
      baseline.time.empty() ? "" : " of " + baseline.time, coverage_of(machine, baseline).compared,
      count_of(baseline.figures.size(), "figure"), baseline.tolerance * 100);
  if (const auto rest = not_compared(machine); !rest.empty())
    remark += " NOT compared: " + join(rest, ", ") + ".";
  const std::string gap = baseline_gap(machine);
  if (gap.empty()) return {remark};
  return {remark, "The baseline is not shown to be met: " + gap + "."};
}

}  // namespace p2pdoctor::diagnose
