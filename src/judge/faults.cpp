// Which faults count now, and what would clear them.

#include <fmt/format.h>

#include "base/text.hpp"
#include "judge/judge.hpp"

namespace p2pdoctor::judge {
namespace {

State state_of(const Fault& fault) {
  if (fault.kind != FaultKind::broken)
    return fault.kind == FaultKind::slow ? State::slow : State::problem;
  const Outcome outcome = fault.result->probe.result;
  if (outcome == Outcome::hang) return State::hang;
  if (fault.result->blamed().parts.size() == 1 && fault.result->blamed().kind != SubjectKind::group)
    return State::faulty;
  return outcome == Outcome::corrupt ? State::corrupt : State::error;
}

double seconds_to_clear(const Fault& fault, bool has_nics) {
  const double share = fault.test->load_share;
  return fault.result->covered.seconds / (has_nics && share > 0 ? share : 1);
}

std::string command_to_clear(const Fault& fault, double seconds, bool is_risky) {
  std::string command = fault.test->command;
  if (seconds > 0)
    command += seconds < 1000 ? fmt::format(" --for {:.4g}", seconds)
                              : fmt::format(" --for {:.0f}", seconds);
  if (fault.result->probe.code == Why::froze) command += " --force=marked";
  return is_risky ? command + " --force=risky" : command;
}

}  // namespace

const Inventory::Item* Judge::item(int number) const {
  return here_.contains(number) ? here_.at(number) : nullptr;
}

std::optional<bool> Judge::offers(int from, int to, Way way) const {
  return item(from) && item(to) ? inventory_.offers(*item(from), *item(to), way) : false;
}

std::optional<SummaryRow> Judge::place(const Subject& subject) const {
  SummaryRow row{subject.kind};
  for (const int number : history_.numbers_of(subject.parts)) {
    const Inventory::Item* part = item(number);
    if (!part && subject.kind != SubjectKind::group) return std::nullopt;
    if (part && part->index >= 0) add_once(row.gpus, part->index);
    if (part && part->index < 0) row.nic += (row.nic.empty() ? "" : " with ") + part->name;
  }
  return row.gpus.empty() && row.nic.empty() ? std::nullopt : std::optional(row);
}

// The routes that it was traced to are gone, or a later pass has covered all that are left.
bool Judge::is_suspended(const Fault& fault) const {
  const Result& result = *fault.result;
  const Subject blamed = result.blamed();
  const Numbers parts = history_.numbers_of(blamed.parts);
  const auto& skips =
      history_.of(result.subject.kind, history_.numbers_of(result.subject.parts)).skips;
  const auto skip = skips.find(result.probe.name);
  const bool found_gone = skip != skips.end() && skip->second->order > result.order &&
                          skip->second->probe.code == Why::not_offered;
  RouteSet left;
  bool blamed_is_left = fault.routes.empty() && place(blamed);  // its others are not on record
  for (const auto& [from, to, way] : fault.routes) {
    if (!offers(from, to, way).value_or(!found_gone)) continue;
    left.emplace(from, to, way);
    blamed_is_left |= blamed.kind == SubjectKind::group ||
                      (has(parts, from) && (parts.size() == 1 || (from != to && has(parts, to))));
  }
  return !blamed_is_left || std::ranges::any_of(fault.weaker, [&](const ResultRef& pass) {
    return history_.lack(*pass, fault, left).empty();
  });
}

void Judge::lay(const Fault& fault) {
  const Result& result = *fault.result;
  const Numbers parts = history_.numbers_of(result.subject.parts);
  // A check's own report speaks only of what it was asked to test.
  if (options_.this_run &&
      std::ranges::any_of(parts, [&](int part) { return item(part) && item(part)->left_out; }))
    return;
  // The journal knows no slots, so it takes a card's id to tell that the card is gone.
  const bool may_be_here = result.probe.code == Why::froze && !place(result.blamed()) &&
                           std::ranges::none_of(inventory_.items, [](const auto& each) {
                             return each.index >= 0 && !each.part.id.empty();
                           });
  SummaryRow row = place(result.blamed())
                       .value_or(SummaryRow{may_be_here ? SubjectKind::group : SubjectKind::node});
  row.suspended = may_be_here ? options_.this_run.has_value() : is_suspended(fault);
  row.intermittent = !fault.relapse.empty();
  row.state = state_of(fault);
  row.reason = describe(result, fault.kind);
  if (row.subject == SubjectKind::group)
    row.reason.insert(0, row.gpus.empty() ? "the machine went down: "
                                          : row.label() + (row.gpus.size() > 1 ? " together: "
                                                                               : " with others: "));
  const Subject blamed = result.blamed();
  const ResultRef& hold = history_.of(blamed.kind, history_.numbers_of(blamed.parts)).hold;
  const bool was_held = hold && hold->order > result.order && hold->probe.code <= Why::busy;
  if (row.intermittent) {
    row.reason += "; it is intermittent, and is open until a pass after a restart or a change";
  } else if (!fault.weaker.empty() && !row.suspended) {
    row.reason += "; it has since passed, but not " +
                  history_.lack(*fault.weaker.back(), fault, fault.routes);
  }
  if (was_held && !row.suspended)
    row.reason += "; a later check held it back as " + hold->probe.reason;
  row.code = result.probe.code;
  row.test = result.probe.name;
  row.time = result.time;
  const auto is_nic = [](const Inventory::Item& each) { return each.part.kind == PartKind::nic; };
  row.seconds = seconds_to_clear(fault, std::ranges::any_of(inventory_.items, is_nic));
  row.clear = command_to_clear(fault, row.seconds, was_held && hold->probe.code == Why::risky);
  const auto gone = std::ranges::find_if(
      blamed.parts, [&](const Part& part) { return !item(history_.number_of(part)); });
  if (row.subject == SubjectKind::node && gone != blamed.parts.end())
    row.clear = "p2pdoctor forget " + gone->word();
  faults_.push_back({&fault, std::move(row)});
}

std::vector<SummaryRow> Judge::rows() const {
  std::vector<SummaryRow> rows;
  rows.reserve(faults_.size());
  for (const OpenFault& fault : faults_) rows.push_back(fault.row);
  for (const Inventory::Item& each : inventory_.items) {
    if (!each.lost || (options_.this_run && each.left_out)) continue;
    rows.push_back({.subject = SubjectKind::nic,
                    .nic = each.name,
                    .state = State::problem,
                    .reason = "it was in use in this boot, and is gone or down; if that is on "
                              "purpose, run p2pdoctor forget " +
                              each.name,
                    .test = "present",
                    .clear = "p2pdoctor check"});
  }
  if (std::ranges::any_of(rows, &SummaryRow::is_fault)) return rows;
  for (const std::string& test : options_.asked) {
    SummaryRow row{.reason = test + " was asked for, and did not run", .test = test};
    bool passed = false;
    for (const Result* result : holding()) {
      const ProbeResult& probe = result->probe;
      if (probe.name != test) continue;
      if (!probe.passed())
        row.code = probe.code.value_or(Why::refused), row.reason = probe.description();
      passed |= probe.passed();
    }
    if (passed && !row.code) continue;
    rows.push_back(row);
    break;
  }
  if (const ResultRef& stop = history_.of(SubjectKind::node, {}).hold;
      stop && options_.this_run && stop->order >= *options_.this_run)
    rows.push_back({.reason = "it ended early: " + stop->probe.reason,
                    .code = stop->probe.code,
                    .test = "check"});
  return rows;
}

}  // namespace p2pdoctor::judge
