#include "engine/status/stored_state.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "engine/status/snapshot.hpp"
#include "judge/report.hpp"
#include "redact/redact.hpp"

namespace p2pdoctor::engine {
namespace {

std::vector<std::string> interface_ids(const Record& record) {
  std::vector<std::string> ids;
  for (const ResultRef& result : record.results) {
    for (const Part& part : result->subject.parts) {
      if (part.kind == PartKind::interface) add_once(ids, part.id);
    }
  }
  return ids;
}

}  // namespace

Conditions StoredState::conditions_now(const Machine& machine) const {
  Conditions conditions = conditions_of(machine);
  if (snapshot) conditions.fill_from(snapshot->conditions);
  return conditions;
}

std::vector<Event> StoredState::news_in(const Machine& machine) const {
  std::vector<Event> news = judge::new_fatal_events(record, machine);
  if (!snapshot || machine.pci.empty() || !snapshot->conditions.same_boot(conditions_of(machine)))
    return news;
  const Machine& earlier = snapshot->report.machine;
  for (const Gpu& gpu : earlier.gpus) {
    if (!earlier.device(gpu.bus_id) || machine.device(gpu.bus_id)) continue;
    const std::string description = fmt::format(
        "the GPU at {0} was here in this boot, and is gone; if it was taken out on purpose, run "
        "p2pdoctor forget {0}",
        gpu.bus_id.value().text());
    news.push_back({.kind = EventKind::gpu_lost,
                    .device = gpu.bus_id,
                    .evidence = {"sysfs", {}, description}});
  }
  return news;
}

std::vector<NetworkInterface> StoredState::interfaces_of(const Machine& machine) const {
  return own_interfaces(interface_ids(record), machine.host, machine.interfaces);
}

std::vector<NetworkInterface> StoredState::interfaces_for(const Machine& machine) const {
  std::vector<NetworkInterface> all = interfaces_of(machine);
  for (const std::string& id : all.empty() ? interface_ids(record) : std::vector<std::string>{})
    all.push_back({interface_named_in(id), id});
  return all;
}

void StoredState::add_fatal_event(const Event& event, const std::string& boot) {
  record.fatal_events.push_back({event, boot, record.next_order()});
}

StoredState recall(const Platform& platform, const std::string& boot) {
  store::Stored stored = platform.store->load();
  StoredState state{
      {}, std::move(stored.record), {}, std::move(stored.complaints), stored.later_format};
  std::ranges::stable_sort(stored.snapshots, std::greater{}, &store::Snapshot::saved);
  for (store::Snapshot& snapshot : stored.snapshots) {
    if (snapshot.record_version < 2)
      redact::remove_secrets(snapshot.report.machine);  // release 0.1.0 stored them
    if (snapshot.record_version == 0) state.record.merge(results_of_first_release(snapshot));
    if (!state.snapshot) {
      state.snapshot = std::move(snapshot);
      continue;
    }
    state.snapshot->conditions.fill_from(snapshot.conditions);
    widen(state.snapshot->report.machine, state.snapshot->conditions, snapshot);
  }
  for (const auto& folder : platform.folders) {
    const auto& journal = state.journals.emplace_back(folder / journal_file, boot, 0, false);
    if (!journal.freezes().empty()) state.record.merge(journal.freezes_as_results(state.record));
  }
  return state;
}

}  // namespace p2pdoctor::engine
