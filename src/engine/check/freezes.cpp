#include "engine/check/steps.hpp"

#include <algorithm>

#include "judge/report.hpp"

namespace p2pdoctor::engine {
namespace {

std::vector<judge::FaultHere> open_freezes(const Record& record, const Machine& machine) {
  auto faults = judge::open_faults(record, machine);
  std::erase_if(faults, [](const auto& fault) { return fault.result->probe.code != Why::froze; });
  return faults;
}

// With every card here known by its UUID, one that is not among them has been taken out.
bool is_removed(const judge::FaultHere& freeze, const Machine& machine) {
  return freeze.gpus.empty() && !machine.pci.empty() &&
         std::ranges::all_of(machine.gpus, [](const Gpu& gpu) { return gpu.uuid.known(); });
}

}  // namespace

probe::Marks marks_of(const StoredState& state, const Machine& machine) {
  auto freezes = open_freezes(state.record, machine);
  std::erase_if(freezes, [&](const auto& freeze) { return is_removed(freeze, machine); });
  probe::Marks marks;
  for (const auto& [result, gpus] : freezes) {
    marks.load = std::min(marks.load, find_benchmark(result->probe.name) ? probe::Load::quick
                                                                         : probe::Load::one_link);
    if (!gpus.empty() && result->subject.kind < SubjectKind::group)
      marks.barred.insert({gpus.front(), gpus.back()});
  }
  // One freeze must not become many, so only what has passed in or since that boot is tried again.
  const auto is_barred = [&](const Subject& subject) {
    return !freezes.empty() &&
           std::ranges::none_of(state.journals, [&](const probe::Journal& journal) {
             return journal.passed(probe::key_of(subject));
           });
  };
  for (const Pair& pair : machine.pairs) {
    if (is_barred(machine.subject(SubjectKind::pair, {pair.from, pair.to})))
      marks.barred.insert({pair.from, pair.to});
  }
  for (const NicPath& path : machine.nic_paths) {
    const Subject subject = machine.subject(path.id());
    const auto is_its_own = [&](const auto& freeze) {
      return probe::key_of(freeze.result->subject) == probe::key_of(subject);
    };
    if (is_barred(subject) || std::ranges::any_of(freezes, is_its_own))
      marks.barred_paths.insert(path.id());
  }
  return marks;
}

void strike_ended_freezes(const Record& record, const Machine& machine, probe::Journal& journal) {
  if (journal.freezes().empty()) return;
  const auto open = open_freezes(record, machine);
  for (const auto& entry : std::map(journal.freezes())) {
    const auto same = [&](const auto& freeze) {
      return freeze.result->order == entry.second.order;
    };
    if (std::ranges::none_of(open, same)) journal.finish(entry.first, false);
  }
}

}  // namespace p2pdoctor::engine
