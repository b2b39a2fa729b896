// From a report to a baseline, and from its machine to another.

#include <fmt/format.h>

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diagnose/compare/counts.hpp"

namespace p2pdoctor::diagnose {
namespace {

void expect_known_good(const Report& report) {
  const Machine& machine = report.machine;
  if (machine.source == Source::text) throw InputError("it is not a p2pdoctor report");
  if (machine.source == Source::loopback)
    throw InputError("it is of a loopback run, which tests no link");
  if (!report.earlier_runs.empty() || !report.other_hosts.empty())
    throw InputError("it holds several reports, and a baseline is one");
  const Summary& condition = report.summary;
  if (condition.verdict() == Verdict::problem) {
    throw InputError(fmt::format("it is not of a good machine ({}{}{})", name_of(condition.state),
                                 condition.detail.empty() ? "" : ": ", condition.detail));
  }
  if (condition.state != State::ok)
    throw InputError("it does not show a good machine (" + condition.detail + ")");
  if (!std::ranges::all_of(machine.gpus, [](const Gpu& gpu) { return gpu.bus_id.has_value(); }))
    throw InputError("it does not give the address of every GPU");
}

// Nothing for what either side does not show.
std::string mismatch(const char* what, const std::string& theirs, const std::string& ours) {
  return theirs.empty() || ours.empty() || theirs == ours
             ? ""
             : fmt::format("its {} is {}, and this machine's is {}", what, theirs, ours);
}

std::string other_hardware(const Baseline& baseline, const Machine& machine) {
  const auto& cards = baseline.cards;
  for (const Gpu& gpu : machine.gpus) {
    const std::string name = gpu.name.value_or("");
    const bool in_step = cards.size() == machine.gpus.size();
    if (cards.empty() ||
        (!in_step && std::ranges::find(cards, name, &Baseline::Card::name) != cards.end()))
      continue;
    const auto& card = cards.at(in_step ? static_cast<std::size_t>(gpu.index) : 0);
    if (std::string how = mismatch("GPU", card.name, name); !how.empty()) return how;
  }
  if (machine.gpus.size() > cards.size()) {
    return fmt::format("it has {}, and this machine {}", count_of(cards.size(), "GPU"),
                       machine.gpus.size());
  }
  const std::string board = mismatch("board", baseline.board, machine.system.board.value_or(""));
  return board.empty() ? mismatch("CPU", baseline.cpu_model, machine.system.cpu_model.value_or(""))
                       : board;
}

std::vector<Baseline::Figure> lowest_nic_measurements(const Machine& machine) {
  std::map<std::pair<int, std::string>, Baseline::Figure> lowest;
  for (const NicPath& path : machine.nic_paths) {
    for (const Measurement& measurement : path.measurements) {
      if (!(measurement.value > 0) || !measurement.is_bandwidth()) continue;
      Baseline::Figure& kept = lowest[{path.gpu, measurement.test}];
      if (kept.test.empty() || measurement.value < kept.value)
        kept = {measurement.test,
                {machine.gpu(path.gpu).bus_id.value()},
                measurement.value.value(),
                measurement.bytes};
    }
  }
  std::vector<Baseline::Figure> measurements;
  measurements.reserve(lowest.size());
  for (const auto& [key, measurement] : lowest) measurements.push_back(measurement);
  return measurements;
}

}  // namespace

Baseline baseline_from(const Report& report) {
  expect_known_good(report);
  const Machine& machine = report.machine;
  Baseline baseline{.time = machine.time,
                    .board = machine.system.board.value_or(""),
                    .cpu_model = machine.system.cpu_model.value_or(""),
                    .counts = counts_in(machine),
                    .nic_measurements = lowest_nic_measurements(machine)};
  std::vector<int> untested;
  for (const Gpu& gpu : machine.gpus) {
    baseline.cards.push_back({gpu.bus_id.value(), gpu.name.value_or("")});
    if (!gpu.in_scope) untested.push_back(gpu.index);
  }
  for (const Measurement& measurement : machine.measurements) {
    if (!(measurement.value > 0) || !measurement.from) continue;
    if (!measurement.is_bandwidth()) {
      add_once(baseline.left_out, std::string("latencies"));
      continue;
    }
    std::vector<BusId> devices{machine.gpu(*measurement.from).bus_id.value()};
    if (measurement.to) devices.push_back(machine.gpu(*measurement.to).bus_id.value());
    baseline.measurements.push_back(
        {measurement.test, devices, measurement.value.value(), measurement.bytes});
  }
  if (baseline.measurements.empty())
    throw InputError("it has no bandwidth to compare; save one with p2pdoctor check --json");
  if (!machine.collectives.empty()) baseline.left_out.emplace_back("NCCL");
  if (!untested.empty())
    baseline.left_out.push_back(gpu_list(untested) + " (not tested in the baseline)");
  return baseline;
}

std::string fit_baseline(Machine& machine) {
  if (!machine.required.baseline) return {};
  Baseline& baseline = *machine.required.baseline;
  if (std::string how = other_hardware(baseline, machine); !how.empty()) return how;
  // Where a GPU is missing, only the addresses can say which is which.
  if (machine.gpus.size() != baseline.cards.size()) return {};
  std::map<BusId, BusId> ours;
  for (const Gpu& gpu : machine.gpus) {
    BusId& theirs = baseline.cards.at(static_cast<std::size_t>(gpu.index)).bus_id;
    BusId& address = ours[theirs];
    theirs = address = gpu.bus_id.value_or(BusId{});
  }
  const auto readdress = [&](auto& items) {
    for (auto& item : items) {
      for (BusId& device : item.devices) device = ours[device];
    }
  };
  readdress(baseline.counts);
  readdress(baseline.measurements);
  readdress(baseline.nic_measurements);
  return {};
}

std::optional<std::vector<int>> place_of(const Machine& machine,
                                         const std::vector<BusId>& devices) {
  std::vector<int> gpus;
  for (const BusId& device : devices) {
    const Gpu* gpu = machine.gpu_at(device);
    if (!gpu || !gpu->in_scope) return std::nullopt;
    gpus.push_back(gpu->index);
  }
  return gpus;
}

}  // namespace p2pdoctor::diagnose
