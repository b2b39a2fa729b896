#include "engine/check/steps.hpp"

#include <algorithm>

#include "judge/report.hpp"
#include "remedy/follow_up.hpp"

namespace p2pdoctor::engine {

std::vector<Repair> judged_repairs(const StoredState& state, const Conditions& conditions,
                                   Machine whole) {
  if (whole.repairs.empty()) return {};
  whole.passive = false;
  Machine machine =
      judge::report_on(state.record, {.machine = std::move(whole)}, {.now = conditions}).machine;
  const auto is_open = [](const Pair& pair) {
    return pair.on_pcie() && (pair.faulty() || pair.left_untested());
  };
  const bool any_passed =
      std::ranges::any_of(machine.pairs, &Pair::data_checked) ||
      std::ranges::count(machine.nic_paths, PairVerdict::verified, &NicPath::verdict) > 0;
  const auto is_open_path = [](const NicPath& path) {
    return path.faulty() || path.left_untested();
  };
  remedy::Trial trial{.all_pass = machine.groups.empty() && any_passed &&
                                  std::ranges::none_of(machine.pairs, is_open) &&
                                  std::ranges::none_of(machine.nic_paths, is_open_path),
                      .now = state.record.next_order()};
  for (const auto& [result, gpus] : judge::open_faults(state.record, machine)) {
    const Pair* pair = gpus.size() > 1 ? machine.pair(gpus[0], gpus[1]) : nullptr;
    const bool to_a_nic = !gpus.empty() && result->subject.kind == SubjectKind::nic_path;
    if (to_a_nic || (pair && pair->on_pcie()))
      trial.latest_fault = std::max(trial.latest_fault, result->order);
  }
  remedy::judge_repairs(trial, machine);
  return machine.repairs;
}

}  // namespace p2pdoctor::engine
