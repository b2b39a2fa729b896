#include "diagnose/standing/node.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/baseline.hpp"
#include "diagnose/bus_bandwidth.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/standing.hpp"
#include "diagnose/xids.hpp"
#include "model/text.hpp"

namespace p2pdoctor::diagnose {
namespace {

void blame_on(const Finding* finding, Condition& condition) {
  if (!finding) return;
  condition.cause = finding->cause;
  condition.confidence = finding->confidence;
}

const Finding* first_error(const Report& report, std::string_view cause = {}) {
  const auto found = std::ranges::find_if(report.findings, [&](const Finding& finding) {
    return finding.severity == Severity::error && (cause.empty() || finding.cause == cause);
  });
  return found == report.findings.end() ? nullptr : &*found;
}

// Schedulers put up with a slow link, which must not hide an error that has nothing to do with it.
const Finding* error_besides_slowness(const Report& report) {
  Report without_slowness{.machine = report.machine};
  without_slowness.machine.measurements.clear();
  for (Pair& pair : without_slowness.machine.pairs) {
    if (pair.verdict == PairVerdict::slow) pair.verdict = PairVerdict::verified;
  }
  for (NicPath& path : without_slowness.machine.nic_paths) {
    if (path.verdict == PairVerdict::slow) path.verdict = PairVerdict::verified;
  }
  diagnose(without_slowness);
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::error && first_error(without_slowness, finding.cause))
      return &finding;
  }
  return nullptr;
}

// The pairs and the paths to NICs with this verdict or a worse one.
std::string name_links(const Machine& machine, PairVerdict least) {
  std::vector<std::string> labels;
  for (const Pair& pair : machine.pairs) {
    if (pair.verdict >= least) labels.push_back(pair.label());
  }
  for (const NicPath& path : machine.nic_paths) {
    if (path.verdict >= least) labels.push_back(path.label());
  }
  if (labels.size() <= 2) return join(labels, ", ");
  return fmt::format("{}, {} and {} more", labels[0], labels[1], labels.size() - 2);
}

State state_of_broken(PairVerdict verdict) {
  return verdict == PairVerdict::hang      ? State::hang
         : verdict == PairVerdict::corrupt ? State::corrupt
                                           : State::error;
}

bool has_trouble(const Report& report) {
  const Machine& machine = report.machine;
  return machine.has_faults() || !report.shortfalls.empty() || first_error(report) ||
         (machine.source != Source::text && !machine.events_of(EventKind::test_failed).empty());
}

Condition trouble_in(const Report& report) {
  const Machine& machine = report.machine;
  PairVerdict worst = PairVerdict::untested;
  for (const Pair& pair : machine.pairs) worst = std::max(worst, pair.verdict);
  for (const NicPath& path : machine.nic_paths) worst = std::max(worst, path.verdict);
  const std::vector<int> faulty = machine.faulty_gpus();
  const bool slow = worst == PairVerdict::slow;
  const auto failures = machine.events_of(EventKind::test_failed);

  Condition condition{.state = State::problem};
  const Finding* error = slow ? error_besides_slowness(report) : first_error(report);
  blame_on(error, condition);
  if (worst > PairVerdict::slow) {
    condition.state = state_of_broken(worst);
    condition.detail = name_links(machine, PairVerdict::error);
  } else if (!faulty.empty()) {
    const bool hung = std::ranges::any_of(faulty, [&](int index) {
      const auto& probes = machine.gpu(index).probes;
      return std::ranges::find(probes, Outcome::hang, &ProbeResult::result) != probes.end();
    });
    condition.state = hung ? State::hang : State::faulty;
    condition.detail = gpu_list(faulty);
  } else if (!machine.groups.empty()) {
    const Group& group = *std::ranges::max_element(machine.groups, {}, &Group::verdict);
    condition.state = state_of_broken(group.verdict);
    condition.detail = group.reason;
  } else if (!failures.empty()) {
    if (has(machine.observed, Symptom::hang)) condition.state = State::hang;
    condition.detail = failures.front()->evidence.text;
  } else if (!report.shortfalls.empty()) {
    condition.detail = report.shortfalls.front();
  } else if (slow && !error) {
    condition.state = State::slow;
    blame_on(first_error(report), condition);
    condition.detail = name_links(machine, PairVerdict::slow);
  } else if (error && !error->gpus.empty()) {
    condition.detail = gpu_list(error->gpus);
  }
  return condition;
}

bool left_unexplained(const Report& report) {
  const bool only_prose =
      report.recognised.empty() || report.recognised == std::vector<std::string>{prose_format};
  const bool explained = std::ranges::any_of(report.findings, [](const Finding& finding) {
    return finding.confidence != Confidence::possible;
  });
  const auto complaint = [&](Symptom symptom) {
    return !explained || (symptom != Symptom::unavailable && symptom != Symptom::slow);
  };
  const bool slow_all_reduce = judge_bus_bandwidth(report.machine).value_or(BusBandwidth{}).low;
  const bool failed_earlier =
      has(report.symptoms, Symptom::hang) || has(report.symptoms, Symptom::corrupt);
  return only_prose || !unknown_xids(report.machine).empty() || slow_all_reduce || failed_earlier ||
         std::ranges::any_of(report.machine.observed, complaint);
}

State state_without_trouble(const Report& report) {
  const Machine& machine = report.machine;
  if (!report.stale.empty()) return State::unknown;
  if (machine.stress && !machine.stress->complete) return State::unknown;
  if (machine.failure() || (machine.job && (machine.job->sign(SignKind::inconclusive) ||
                                            machine.job->sign(SignKind::dcgm_link_down))))
    return State::unknown;
  if (machine.source == Source::text)
    return left_unexplained(report) ? State::unknown : State::unproven;
  const auto usable = [](const Gpu& gpu) { return gpu.in_scope && gpu.cuda_ordinal.known(); };
  if (std::ranges::none_of(machine.gpus, usable) ||
      machine.count_pairs(PairVerdict::untested) > 0 ||
      !machine.events_of(EventKind::driver_hang).empty())
    return State::unknown;
  if (!baseline_gap(machine).empty()) return State::unknown;
  if (machine.has_untested()) return machine.passive ? State::unproven : State::unknown;
  return machine.source == Source::loopback ? State::unproven : State::ok;
}

// Without the advice, for which a line has no room.
std::string untested_line(const auto& subject) {
  const std::string advice = advice_for(subject.code);
  const std::string& reason = subject.reason;
  return "untested: " +
         reason.substr(0, reason.size() - (reason.ends_with(advice) ? advice.size() : 0));
}

std::string why_unknown(const Report& report) {
  const Machine& machine = report.machine;
  if (!report.stale.empty()) return report.stale;
  if (machine.source == Source::loopback) return "a loopback run tests no link";
  if (machine.source == Source::text) return "a pasted text proves no pair good";
  if (machine.gpus.empty()) return "no NVIDIA GPU was found";
  if (!machine.events_of(EventKind::driver_hang).empty()) return "the driver did not answer";
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.left_untested() && !gpu.reason.empty()) return untested_line(gpu);
  }
  for (const Pair& pair : machine.pairs) {
    if (pair.left_untested() && !pair.reason.empty()) return untested_line(pair);
  }
  for (const NicPath& path : machine.nic_paths) {
    if (path.left_untested() && !path.reason.empty())
      return path.label() + " " + untested_line(path);
  }
  if (machine.stress && !machine.stress->complete) return "the load did not run to its end";
  const std::string gap = baseline_gap(machine);
  return gap.empty() ? "the check could not tell" : gap;
}

std::string what_passed(const Machine& machine) {
  const std::size_t in_scope = machine.gpus_in_scope().size();
  std::vector<std::string> parts{count_of(in_scope, "GPU")};
  if (in_scope < machine.gpus.size()) parts.front() += fmt::format(" of {}", machine.gpus.size());
  if (const auto verified = machine.count_pairs(PairVerdict::verified); verified > 0)
    parts.push_back(count_of(verified, "pair") + " verified");
  if (const auto refused = machine.count_pairs(PairVerdict::unavailable); refused > 0)
    parts.push_back(count_of(refused, "pair") + " without P2P");
  if (machine.pairs.empty()) parts.emplace_back("no pairs");
  if (const auto paths =
          std::ranges::count(machine.nic_paths, PairVerdict::verified, &NicPath::verdict);
      paths > 0)
    parts.push_back(count_of(static_cast<std::size_t>(paths), "NIC path") + " verified");
  return join(parts, ", ");
}

}  // namespace

State state_of(const Report& report) {
  return has_trouble(report) ? trouble_in(report).state : state_without_trouble(report);
}

// A saved report may have had grounds for its verdict that this release cannot see.
Condition condition_of(const Report& report) {
  if (has_trouble(report) || report.verdict() == Verdict::problem) return trouble_in(report);
  if (report.verdict() == Verdict::ok && state_without_trouble(report) == State::ok)
    return {.state = State::ok, .detail = what_passed(report.machine)};
  return {.state = State::unknown, .detail = why_unknown(report)};
}

}  // namespace p2pdoctor::diagnose
