#include "judge/across_reports.hpp"

#include <algorithm>
#include <functional>
#include <limits>

#include "base/text.hpp"
#include "judge/tests.hpp"

namespace p2pdoctor::judge {
namespace {

using Amounts = std::vector<Amount>;
constexpr double beyond_any_report = std::numeric_limits<double>::infinity();

void add(Amounts& amounts, std::string_view name, auto size) {
  const Amount amount{std::hash<std::string_view>()(name), static_cast<double>(size)};
  const auto known = std::ranges::find(amounts, amount.name, &Amount::name);
  if (known == amounts.end()) return amounts.push_back(amount);
  known->size = std::max(known->size, amount.size);
}

// NCCL under other switches takes other routes, and so is another test.
std::string name_for(const Collective& collective) {
  return test_name(collective.operation) +
         variables_text(nccl::route_settings(collective.environment));
}

bool was_proved(const NicPath& path) {
  return path.verdict == PairVerdict::verified || path.code == Why::data_direct;
}

auto paths_to(const Machine& machine, const std::string& nic, bool (*counts)(const NicPath&)) {
  return std::ranges::count_if(
      machine.nic_paths, [&](const NicPath& path) { return path.nic == nic && counts(path); });
}

Amounts passes_in(const Machine& machine) {
  Amounts passed;
  add(passed, "GPUs", std::ranges::count(machine.gpus, GpuVerdict::ok, &Gpu::verdict));
  const std::size_t pairs = machine.count_pairs(PairVerdict::verified);
  add(passed, "pairs", pairs);
  add(passed, "P2P", pairs > 0 && pairs == machine.pairs.size());
  add(passed, "NVLink", pairs > 0 && std::ranges::none_of(machine.pairs, &Pair::on_pcie));
  // A count that is given anew replaces the old one.
  add(passed, "expected GPUs",
      machine.required.gpus ? beyond_any_report : machine.gpus_seen_by_cuda());
  add(passed, "NICs",
      machine.required.nics ? beyond_any_report
                            : static_cast<double>(machine.active_nics().size()));
  add(passed, "RDMA", std::ranges::any_of(machine.nic_paths, was_proved));
  add(passed, "GB/s", machine.required.min_bandwidth.value_or(0));
  add(passed, "baseline", machine.required.baseline.has_value());
  for (const Nic* nic : machine.active_nics())
    add(passed, nic->name, 1 + paths_to(machine, nic->name, was_proved));
  if (machine.stress && machine.stress->complete) add(passed, stress_test, machine.stress->planned);
  for (const Measurement& each : machine.measurements)
    add(passed, each.test, each.value.has_value());
  for (const Collective& each : machine.collectives) {
    if (each.passed() && !each.control) add(passed, name_for(each), each.gpus.size());
  }
  return passed;
}

void add_requirements(const Requirements& required, Amounts& needs) {
  add(needs, "expected GPUs", required.gpus.value_or(0));
  add(needs, "P2P", required.p2p);
  add(needs, "NVLink", required.nvlink);
  add(needs, "NICs", required.nics.value_or(0));
  add(needs, "RDMA", required.rdma);
  add(needs, "GB/s", required.min_bandwidth.value_or(0));
  add(needs, "baseline", required.baseline.has_value());
}

Amounts needs_of(const Report& report, const SummaryRow& row) {
  const Machine& machine = report.machine;
  const TestSpec& test = test_table().find(row.test);
  Amounts needs;
  add(needs, "GPUs",
      row.intermittent ? beyond_any_report : static_cast<double>(machine.gpus_in_scope().size()));
  if (row.subject == SubjectKind::pair)
    add(needs, "pairs", std::ranges::count_if(machine.pairs, [](const Pair& pair) {
          return pair.claimed.is(true);
        }));
  if (!row.nic.empty())
    add(needs, row.nic,
        1 + paths_to(machine, row.nic, [](const NicPath& path) { return path.faulty(); }));
  if (has(report.shortfalls, row.reason)) add_requirements(machine.required, needs);
  // Reports of 0.1.0 do not say which test found a fault.
  if (test.load_share > 0 ||
      (row.test.empty() && machine.stress && row.subject != SubjectKind::node))
    add(needs, stress_test,
        machine.stress
            ? std::min(machine.stress->planned, row.seconds > 0 ? row.seconds : beyond_any_report)
        : row.seconds > 0 ? row.seconds
                          : beyond_any_report);
  for (const Collective& each : machine.collectives) {
    if (each.failed() && !each.control) add(needs, name_for(each), each.gpus.size());
  }
  for (const Measurement& each : machine.measurements) {
    if (each.test == row.test && test.load_share == 0) add(needs, each.test, 1);
  }
  return needs;
}

bool covers(const Amounts& passed, const Amounts& needs) {
  constexpr double rounding = 0.999;  // of the seconds in a printed command
  return !passed.empty() && std::ranges::all_of(needs, [&](const Amount& need) {
    const auto found = std::ranges::find(passed, need.name, &Amount::name);
    return (found == passed.end() ? 0 : found->size) >= need.size * rounding;
  });
}

std::string oldest_pass_in(const Machine& machine) {
  std::string oldest = machine.time;
  const auto look_at = [&](const auto& parts) {
    for (const auto& part : parts) {
      if (!part.tested_at.empty() && part.tested_at < oldest) oldest = part.tested_at;
    }
  };
  look_at(machine.gpus);
  look_at(machine.pairs);
  look_at(machine.nic_paths);
  return oldest;
}

}  // namespace

Extent extent_of(const Report& report, const Summary& summary) {
  const Machine& machine = report.machine;
  Extent extent{.oldest_pass = oldest_pass_in(machine)};
  if (summary.verdict() == Verdict::ok && !summary.partial) extent.passed = passes_in(machine);
  for (const PastFault& fault : machine.history) {
    const auto is_open = [&](const PastFault& other) {
      return other.stands && other.test == fault.test;
    };
    if (std::ranges::none_of(machine.history, is_open))
      extent.cleared.push_back({fault.test, fault.time});
  }
  if (summary.verdict() != Verdict::problem) return extent;
  for (const SummaryRow& row : report.summary.rows) {
    if (!row.is_fault()) continue;
    // Faults that one test found at one time are cleared together.
    auto same = std::ranges::find_if(extent.open, [&](const Extent::Fault& fault) {
      return fault.test == row.test && fault.time == row.time;
    });
    if (same == extent.open.end()) same = extent.open.insert(same, {row.test, row.time});
    for (const Amount& need : needs_of(report, row)) {
      if (need.size > 0 && !covers(same->needs, {need}))
        same->needs.insert(same->needs.begin(), need);
    }
  }
  if (extent.open.empty()) extent.open.push_back({.needs = needs_of(report, {})});
  return extent;
}

void clear_faults(Extent& earlier, const std::string& time, const Extent& later) {
  std::erase_if(earlier.open, [&](const Extent::Fault& fault) {
    const auto is_it = [&](const Extent::Fault& past) {
      return past.test == fault.test && past.time == fault.time;
    };
    return std::ranges::any_of(later.cleared, is_it) ||
           (later.oldest_pass > time && covers(later.passed, fault.needs));
  });
}

}  // namespace p2pdoctor::judge
