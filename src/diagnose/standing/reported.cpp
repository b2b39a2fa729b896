// Verdicts on what a paste or a saved report says, where there is no record to consult.

#include <algorithm>

#include "diagnose/diagnose.hpp"
#include "diagnose/speed.hpp"
#include "diagnose/standing.hpp"
#include "diagnose/standing/node.hpp"
#include "model/merge.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::diagnose {
namespace {

void judge_pasted(Pair& pair) {
  if (pair.claimed.is(false)) {
    pair.verdict = PairVerdict::unavailable;
    pair.reason = "the driver offers no peer access";
  } else if (std::ranges::any_of(pair.probes, &ProbeResult::passed)) {
    pair.verdict = PairVerdict::verified;
  } else {
    pair.reason = "the text holds no test that checks its data";
  }
}

void judge_by_probes(Machine& machine) {
  form_pairs(machine);
  for (Pair& pair : machine.pairs) {
    const ProbeResult* worst = pair.worst_probe();
    if (worst && verdict_of_failure(worst->result) > pair.verdict) {
      pair.verdict = verdict_of_failure(worst->result);
      pair.reason = worst->story();
    }
    if (pair.verdict != PairVerdict::untested || !pair.reason.empty()) continue;
    pair.reason = "the report does not say";
    if (machine.source != Source::text) continue;
    pair.reason.clear();
    judge_pasted(pair);
  }
  for (NicPath& path : machine.nic_paths) {
    const ProbeResult* worst = worst_of(path.probes);
    if (!worst || verdict_of_failure(worst->result) <= path.verdict) continue;
    path.verdict = verdict_of_failure(worst->result);
    path.reason = worst->story();
  }
}

void judge_by_figures(Machine& machine) {
  if (machine.source == Source::loopback) return;
  pci::trace_paths(machine);
  set_limits(machine);
  for (const Measurement& figure : with_staged_rates(machine.measurements)) {
    Pair* pair = figure.from && figure.to ? machine.pair(*figure.from, *figure.to) : nullptr;
    if (!pair || pair->faulty() || pair->claimed.is(false)) continue;
    if (const std::string why = why_slow(figure); !why.empty()) {
      pair->verdict = PairVerdict::slow;
      pair->reason = why;
    }
  }
}

}  // namespace

void conclude(Report& report) {
  const auto judge = [](Machine& machine) {
    judge_by_probes(machine);
    judge_by_figures(machine);
  };
  judge(report.machine);
  for (Machine& run : report.earlier_runs) judge(run);
  for (Machine& host : report.other_hosts) judge(host);
  diagnose(report);
  report.state = state_of(report);
}

Report report_on(Machine machine) {
  Report report;
  report.machine = std::move(machine);
  conclude(report);
  return report;
}

Condition condition_as_saved(Report& report) {
  judge_by_probes(report.machine);
  return condition_of(report);
}

}  // namespace p2pdoctor::diagnose
