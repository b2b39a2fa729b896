#include "fleet/fleet.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diagnose/compare/baseline.hpp"
#include "judge/summary.hpp"

namespace p2pdoctor::fleet {
namespace {

void hold_node(const Baseline& baseline, Report& report, Node& node) {
  Machine& machine = report.machine;
  if (machine.source != Source::live) return;  // it is unknown at best, whatever its measurements

  machine.required.baseline = baseline;
  node.other_hardware = diagnose::fit_baseline(machine);
  if (!node.other_hardware.empty())
    return judge::add_state(node.summary.condition, State::unknown,
                            "the baseline is from other hardware: " + node.other_hardware);
  for (Measurement& measurement : machine.measurements) {
    measurement.required = measurement.baseline =
        std::nullopt;  // its own bars are in its saved shortfalls
    diagnose::hold_to_baseline(machine, measurement);
  }
  for (NicPath& path : machine.nic_paths) {
    for (Measurement& measurement : path.measurements)
      measurement.required = measurement.baseline = std::nullopt;
  }
  node.shortfalls = diagnose::baseline_shortfalls(machine);
  node.not_compared = join(diagnose::not_compared(machine), ", ");
  if (!node.shortfalls.empty())
    judge::add_state(node.summary.condition, State::problem, node.shortfalls.front().text);
  if (const std::string gap = diagnose::baseline_gap(machine); !gap.empty())
    judge::add_state(node.summary.condition, State::unknown, gap);
}

}  // namespace

Intake read_against(const std::vector<std::string>& paths, const Baseline& baseline) {
  Intake intake =
      read_reports(paths, [&](Report& report, Node& node) { hold_node(baseline, report, node); });
  const auto is_alien = [](const Node& node) { return !node.other_hardware.empty(); };
  if (!intake.nodes.empty() && std::ranges::all_of(intake.nodes, is_alien)) {
    const Node& first = intake.nodes.front();
    throw InputError("--baseline: it is from other hardware than every node. Beside " +
                     printable(first.summary.host + ", " + first.other_hardware));
  }
  return intake;
}

void list_shortfalls(const std::vector<Node>& nodes, Fleet& fleet) {
  std::map<std::string, FleetShortfall> by_what;
  std::map<std::string, Undecided> by_rest;
  for (const Node& node : nodes) {
    const std::string& host = node.summary.host;
    for (const diagnose::Shortfall& shortfall : node.shortfalls) {
      FleetShortfall& entry = by_what[shortfall.what];
      if (entry.what.empty() || shortfall.share < entry.share) {
        entry.what = shortfall.what;
        entry.share = shortfall.share;
        entry.worst = {host, shortfall.text};
      }
      if (entry.hosts.names.empty() || entry.hosts.names.back() != host)
        entry.hosts.names.push_back(host);
      entry.details.push_back({host, shortfall.text});
    }
    if (node.not_compared.empty()) continue;
    by_rest[node.not_compared].reason = node.not_compared;
    by_rest[node.not_compared].hosts.names.push_back(host);
  }
  for (auto& [what, entry] : by_what) fleet.shortfalls.push_back(std::move(entry));
  for (auto& [what, entry] : by_rest) fleet.not_compared.push_back(std::move(entry));
}

}  // namespace p2pdoctor::fleet
