// Verdicts on what a paste or a saved report says, where there is no record to consult.

#include <algorithm>

#include "base/text.hpp"
#include "diagnose/cause.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/speed.hpp"
#include "judge/summary.hpp"
#include "model/inventory/merge.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::judge {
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
      pair.reason = worst->description();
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
    path.reason = worst->description();
  }
}

void judge_by_measurements(Machine& machine) {
  if (machine.source == Source::loopback) return;
  pci::trace_paths(machine);
  diagnose::set_limits(machine);
  for (const Measurement& measurement : diagnose::with_staged_rates(machine.measurements)) {
    Pair* pair = measurement.from && measurement.to
                     ? machine.pair(*measurement.from, *measurement.to)
                     : nullptr;
    if (!pair || pair->faulty() || pair->claimed.is(false)) continue;
    if (const std::string why = diagnose::why_slow(measurement); !why.empty()) {
      pair->verdict = PairVerdict::slow;
      pair->reason = why;
    }
  }
}

}  // namespace

void conclude(Report& report) {
  const auto judge = [](Machine& machine) {
    judge_by_probes(machine);
    judge_by_measurements(machine);
  };
  judge(report.machine);
  for (Machine& run : report.earlier_runs) judge(run);
  for (Machine& host : report.other_hosts) judge(host);
  diagnose::diagnose(report);
  summarize(report);
  // Only a test on the machine itself proves anything.
  const auto& pairs = report.machine.pairs;
  const bool proven = !pairs.empty() && std::ranges::all_of(pairs, &Pair::data_checked) &&
                      report.verdict() == Verdict::ok;
  if (report.machine.source == Source::text && !proven)
    add_once(report.next, std::string(diagnose::command::check));
}

Report report_on(Machine machine) {
  Report report;
  report.machine = std::move(machine);
  conclude(report);
  return report;
}

Summary summary_as_saved(Report& report) {
  // It may have had grounds for its verdict that this release cannot see.
  const Verdict saved = report.verdict();
  judge_by_probes(report.machine);
  summarize(report);
  const Summary& found = report.summary;
  if (saved == Verdict::problem && found.verdict() != saved)
    return {.state = State::problem, .partial = found.partial};
  if (saved == Verdict::unknown && found.state == State::ok)
    return {.detail = "the check could not tell", .partial = found.partial};
  return {found.state == State::unproven ? State::unknown : found.state,
          found.cause,
          found.confidence,
          found.detail,
          found.links,
          found.partial};
}

void add_state(Summary& summary, State state, const std::string& detail) {
  if (summary.verdict() != Verdict::problem && summary.state < state)
    summary = {.state = state, .detail = detail, .partial = summary.partial};
}

}  // namespace p2pdoctor::judge
