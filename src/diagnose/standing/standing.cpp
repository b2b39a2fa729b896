#include "diagnose/standing.hpp"

#include <algorithm>

#include "diagnose/diagnose.hpp"
#include "diagnose/standing/node.hpp"
#include "diagnose/standing/placement.hpp"
#include "model/time.hpp"

namespace p2pdoctor::diagnose {
namespace {

void judge_parts(const Record& record, Machine& machine, const Outlook& outlook) {
  std::erase_if(machine.events, [](const Event& event) {
    return event.kind == EventKind::test_failed;  // it follows from a group's fault
  });
  const Placement placement(record, machine, outlook);
  judge_gpus_and_pairs(placement, machine);
  judge_groups(placement, machine);
  judge_nic_paths(placement, machine);
  list_figures(placement, machine);
  list_collectives(placement, machine);
  list_error_rates(placement, machine);
  list_history(placement, machine);
  judge_events(placement, machine);
}

// The logs and settings of a machine that has changed since are kept only to explain a fault.
void judge_outdated(const Record& record, Report& report, const Outlook& outlook) {
  Machine& machine = report.machine;
  const Requirements required = std::exchange(machine.required, {});
  std::vector<Event> events = std::exchange(machine.events, {});
  judge_parts(record, machine, outlook);
  const bool troubled =
      machine.has_faults() || !std::ranges::all_of(machine.events, &Event::outlived);
  if (machine.has_faults()) {
    machine.events = std::move(events);
    judge_parts(record, machine, outlook);
  }
  if (!troubled) machine.observed.clear();
  diagnose(report);
  std::erase_if(report.findings, [&](const Finding& finding) {
    return !troubled || finding.severity != Severity::error;
  });
  machine.required = required;
  report.stale = outlook.outdated;
  if (troubled) return;
  report.symptoms.clear();
  report.remarks.clear();
  report.next.clear();
}

// The rules are not run again: age alone is no evidence of any cause.
void withdraw_old_passes(const Record& record, Report& report, const Outlook& outlook) {
  Machine& machine = report.machine;
  const auto proven = [&] {
    return std::ranges::count(machine.gpus, GpuVerdict::ok, &Gpu::verdict) -
           std::ranges::count_if(machine.pairs, &Pair::left_untested) -
           std::ranges::count_if(machine.nic_paths, &NicPath::left_untested);
  };
  const auto before = proven();
  judge_parts(record, machine, outlook);
  if (proven() < before)
    report.stale = "expired: older than " + duration_text(outlook.max_age.value());
}

}  // namespace

Report standing(const Record& record, Report facts, const Outlook& outlook) {
  Report report = std::move(facts);
  report.stale.clear();
  if (outlook.outdated.empty()) {
    Outlook ageless = outlook;
    ageless.max_age.reset();
    judge_parts(record, report.machine, ageless);
    diagnose(report);
    if (outlook.max_age) withdraw_old_passes(record, report, outlook);
  } else {
    judge_outdated(record, report, outlook);
  }
  report.state = state_of(report);
  return report;
}

}  // namespace p2pdoctor::diagnose
