#include "diagnose/condition.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/diagnose.hpp"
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
  Machine fast = report.machine;
  fast.measurements.clear();
  for (Pair& pair : fast.pairs) {
    if (pair.verdict == PairVerdict::slow) pair.verdict = PairVerdict::verified;
  }
  const Report without_slowness = report_on(std::move(fast));
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::error && first_error(without_slowness, finding.cause))
      return &finding;
  }
  return nullptr;
}

std::string name_pairs(const Machine& machine, bool (Pair::*chosen)() const) {
  std::vector<std::string> labels;
  for (const Pair& pair : machine.pairs) {
    if ((pair.*chosen)()) labels.push_back(pair.label());
  }
  if (labels.size() <= 2) return join(labels, ", ");
  return fmt::format("{}, {} and {} more", labels[0], labels[1], labels.size() - 2);
}

std::optional<Condition> trouble_in(const Report& report) {
  const Machine& machine = report.machine;
  if (!machine.has_faults() && report.verdict != Verdict::problem) return std::nullopt;
  PairVerdict worst = PairVerdict::untested;
  for (const Pair& pair : machine.pairs) worst = std::max(worst, pair.verdict);
  const std::vector<int> faulty = machine.faulty_gpus();
  const bool slow = worst == PairVerdict::slow;
  const auto failures = machine.events_of(EventKind::test_failed);

  Condition condition{.state = State::problem};
  const Finding* error = slow ? error_besides_slowness(report) : first_error(report);
  blame_on(error, condition);
  if (worst > PairVerdict::slow) {
    condition.state = enum_from<State>(name_of(worst)).value();
    condition.detail = name_pairs(machine, &Pair::broken);
  } else if (!faulty.empty()) {
    const bool hung = std::ranges::any_of(faulty, [&](int index) {
      const auto& probes = machine.gpu(index).probes;
      return std::ranges::find(probes, Outcome::hang, &ProbeResult::result) != probes.end();
    });
    condition.state = hung ? State::hang : State::faulty;
    condition.detail = gpu_list(faulty);
  } else if (!failures.empty()) {
    if (has(machine.observed, Symptom::hang)) condition.state = State::hang;
    condition.detail = failures.front()->evidence.text;
  } else if (!report.shortfalls.empty()) {
    condition.detail = report.shortfalls.front();
  } else if (slow && !error) {
    condition.state = State::slow;
    blame_on(first_error(report), condition);
    condition.detail = name_pairs(machine, &Pair::faulty);
  } else if (error && !error->gpus.empty()) {
    condition.detail = gpu_list(error->gpus);
  }
  return condition;
}

// Without the advice in brackets, for which a line has no room.
std::string gist(const std::string& reason) { return reason.substr(0, reason.find(" (--")); }

// Empty if nothing is left open.
std::string why_unknown(const Report& report) {
  const Machine& machine = report.machine;
  if (!report.stale.empty()) return report.stale;
  if (machine.source == Source::loopback) return "a loopback run tests no link";
  if (machine.source == Source::text) return "a pasted text proves no pair good";
  if (machine.gpus.empty()) return "no NVIDIA GPU was found";
  if (!machine.events_of(EventKind::driver_hang).empty()) return "the driver did not answer";
  const auto pair = std::ranges::find(machine.pairs, PairVerdict::untested, &Pair::verdict);
  if (pair == machine.pairs.end() && report.verdict == Verdict::ok) return {};
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.left_untested() && !gpu.reason.empty()) return "untested: " + gist(gpu.reason);
  }
  return pair == machine.pairs.end() || pair->reason.empty() ? "the check could not tell"
                                                             : "untested: " + gist(pair->reason);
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
  return join(parts, ", ");
}

}  // namespace

Condition condition_of(const Report& report) {
  if (auto trouble = trouble_in(report)) return *trouble;
  if (std::string why = why_unknown(report); !why.empty())
    return {.state = State::unknown, .detail = std::move(why)};
  return {.state = State::ok, .detail = what_passed(report.machine)};
}

}  // namespace p2pdoctor::diagnose
