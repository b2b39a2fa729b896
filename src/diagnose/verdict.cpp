#include "diagnose/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/text.hpp"

namespace p2pdoctor::diagnose {
namespace {

void add_pair_shortfall(const Machine& machine, const char* what, bool (*lacks)(const Pair&),
                        std::vector<std::string>& shortfalls) {
  const auto count = static_cast<std::size_t>(std::ranges::count_if(machine.pairs, lacks));
  if (machine.pairs.empty())
    shortfalls.push_back(fmt::format("{} is required, and there is no pair of GPUs.", what));
  if (count > 0)
    shortfalls.push_back(
        fmt::format("{} is required, and is missing on {}.", what, count_of(count, "pair")));
}

void add_speed_shortfall(const Machine& machine, double least,
                         std::vector<std::string>& shortfalls) {
  const auto is_p2p = [](const Measurement& figure) {
    return figure.to && figure.unit == "GB/s" && !figure.test.starts_with("p2p_off");
  };
  const bool any_p2p = std::ranges::any_of(machine.measurements, is_p2p);
  const Measurement* lowest = nullptr;
  for (const Measurement& figure : machine.measurements) {
    if ((any_p2p ? is_p2p(figure) : figure.unit == "GB/s") &&
        (!lowest || figure.value < lowest->value))
      lowest = &figure;
  }
  if (lowest && lowest->value >= least) return;
  shortfalls.push_back(
      lowest && lowest->value
          ? fmt::format("{:g} GB/s is required, and {} reaches {:.3g} from GPU {}.", least,
                        lowest->test, *lowest->value, lowest->from.value_or(0))
          : fmt::format("{:g} GB/s is required, and a figure is missing.", least));
}

bool left_untested(const Machine& machine) {
  const auto usable = [](const Gpu& gpu) { return gpu.in_scope && gpu.cuda_ordinal.known(); };
  return std::ranges::none_of(machine.gpus, usable) ||
         machine.count_pairs(PairVerdict::untested) > 0 ||
         (!machine.passive && std::ranges::any_of(machine.gpus, &Gpu::left_untested)) ||
         !machine.events_of(EventKind::driver_hang).empty();
}

bool left_unexplained(const Report& report) {
  const bool only_prose =
      report.recognised.empty() || report.recognised == std::vector<std::string>{"prose"};
  const bool explained = std::ranges::any_of(report.findings, [](const Finding& finding) {
    return finding.confidence != Confidence::possible;
  });
  const auto complaint = [&](Symptom symptom) {
    return !explained || (symptom != Symptom::unavailable && symptom != Symptom::slow);
  };
  return only_prose || std::ranges::any_of(report.machine.observed, complaint);
}

}  // namespace

std::vector<std::string> shortfalls_of(const Machine& machine) {
  std::vector<std::string> shortfalls;
  const int present = machine.gpus_seen_by_cuda();
  if (machine.required.gpus && present < *machine.required.gpus) {
    shortfalls.push_back(
        fmt::format("{} GPUs are expected, and CUDA sees {}.", *machine.required.gpus, present));
  }
  if (machine.required.min_bandwidth)
    add_speed_shortfall(machine, *machine.required.min_bandwidth, shortfalls);
  if (machine.required.p2p)
    add_pair_shortfall(
        machine, "P2P", [](const Pair& pair) { return pair.claimed.is(false); }, shortfalls);
  if (machine.required.nvlink) {
    add_pair_shortfall(
        machine, "NVLink",
        [](const Pair& pair) { return pair.on_pcie() || pair.claimed.is(false); }, shortfalls);
  }
  return shortfalls;
}

Verdict verdict_of(const Report& report) {
  const Machine& machine = report.machine;
  const bool problem = !report.shortfalls.empty() || machine.has_faults() ||
                       std::ranges::any_of(report.findings, [](const Finding& finding) {
                         return finding.severity == Severity::error;
                       });
  const bool failed_together =
      machine.source != Source::text && !machine.events_of(EventKind::test_failed).empty();
  if (problem || failed_together) return Verdict::problem;
  return (machine.source == Source::text ? left_unexplained(report) : left_untested(machine))
             ? Verdict::unknown
             : Verdict::ok;
}

}  // namespace p2pdoctor::diagnose
