// Which logged events are fatal, which are new, and which a later pass has outlived.

#include <algorithm>

#include "base/text.hpp"
#include "diagnose/tables/xids.hpp"
#include "judge/report.hpp"

namespace p2pdoctor::judge {
namespace {

bool is_fatal(const Event& event, const Machine& machine) {
  using namespace diagnose;
  if (event.kind != EventKind::xid)
    return has(std::array{EventKind::sxid, EventKind::gpu_lost, EventKind::init_failed},
               event.kind);
  const auto group = group_of(event, machine);
  // Xid 154 asks for a reset, which an earlier Xid that a pass has outlived does not make harmless.
  return event.code == recovery_action ||
         has(std::array{XidGroup::lost, XidGroup::memory, XidGroup::firmware, XidGroup::nvlink},
             group);
}

// Whether the event is over: by a pass since, or by the user's word.
bool is_outlived(const FatalEvent& fatal, const History& history) {
  const auto is_later = [&](const auto& tests, std::string_view name) {
    const auto found = tests.find(std::string(name));
    return found != tests.end() && found->second->order > fatal.order;
  };
  const SubjectHistory& gpu =
      history.of(SubjectKind::gpu, {history.number_of({.slot = fatal.event.device})});
  if (is_later(gpu.forgotten, "") || is_later(history.of(SubjectKind::node, {}).forgotten, ""))
    return true;
  if (fatal.event.kind != EventKind::sxid) return is_later(gpu.passes, name_of(Probe::alone));
  return std::ranges::any_of(history.subjects(), [&](const auto& each) {
    return is_later(each.second.passes, name_of(core_probes.back()));
  });
}

}  // namespace

std::vector<Event> new_fatal_events(const Record& record, const Machine& machine) {
  std::vector<Event> found;
  for (const Event& event : machine.events) {
    if (!is_fatal(event, machine)) continue;
    // One that NVML announced in this run is new by its nature.
    if (!event.in_kernel_log() && event.kind == EventKind::xid && machine.stress)
      found.push_back(event);
    if (!event.in_kernel_log()) continue;
    const auto last = std::find_if(
        record.fatal_events.rbegin(), record.fatal_events.rend(), [&](const FatalEvent& fatal) {
          return fatal.boot == machine.system.boot_id.value_or("") && fatal.event.in_kernel_log() &&
                 fatal.event.repeats(event);
        });
    // The log is a ring, so a count can stay the same while a new line pushes out an old one.
    if (last == record.fatal_events.rend() || event.count > last->event.count ||
        (last->event.sequence && event.sequence > last->event.sequence))
      found.push_back(event);
  }
  return found;
}

void list_events(const Record& record, const History& history, const std::string& boot,
                 Machine& machine) {
  for (const FatalEvent& fatal : record.fatal_events) {
    if (fatal.boot != boot) continue;
    auto event = std::ranges::find_if(
        machine.events, [&](const Event& known) { return known.repeats(fatal.event); });
    if (event == machine.events.end()) event = machine.events.insert(event, fatal.event);
    // What the driver or the device says now is not over.
    if (!event->in_kernel_log() && event->evidence != fatal.event.evidence) continue;
    *event = fatal.event;
    event->outlived = is_outlived(fatal, history);
  }
  for (const Group& group : machine.groups)
    machine.record({.kind = EventKind::test_failed, .evidence = {"test", {}, group.reason}});
}

}  // namespace p2pdoctor::judge
