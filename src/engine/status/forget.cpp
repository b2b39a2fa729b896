#include "engine/status/status.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/time.hpp"
#include "engine/check/steps.hpp"
#include "engine/status/names.hpp"
#include "judge/report.hpp"
#include "model/inventory/merge.hpp"
#include "redact/redact.hpp"

namespace p2pdoctor::engine {
namespace {

// A card that is gone is known only to the record.
std::optional<Part> look_up(const std::string& name, const Machine& machine, const Record& record) {
  if (const auto index = gpu_named(machine, name)) return machine.id_of(*index);
  const Part wanted = Part::gpu_named(name);
  for (auto result = record.results.rbegin(); result != record.results.rend(); ++result) {
    for (const Part& id : (*result)->subject.parts) {
      if (id.same_card(wanted) || id.id == name) return id;
    }
  }
  for (const FatalEvent& fatal : record.fatal_events) {
    if (wanted.slot && fatal.event.device == wanted.slot) return wanted;
  }
  return std::nullopt;
}

// Results that may be of no one part: the tests whose names start so, or the requirements.
bool is_family(const std::string& name) {
  return name == "nccl" || name == "stress" || name == "hosts" || name == judge::all_requirements;
}

std::vector<Subject> subjects_named(const std::string& part, const Machine& machine,
                                    const Record& record) {
  const auto find = [&](const std::string& name) { return look_up(name, machine, record); };
  if (part == "all" || is_family(part)) return {Subject{}};
  if (const auto card = find(part))
    return {{card->kind == PartKind::gpu ? SubjectKind::gpu : SubjectKind::nic, {*card}}};
  std::vector<Subject> interfaces;
  for (const NetworkInterface& each : machine.interfaces) {
    if (each.name == part)
      interfaces.push_back({SubjectKind::nic, {{PartKind::interface, each.id}}});
  }
  if (!interfaces.empty()) return interfaces;
  if (const Nic* nic = machine.nic(part)) return {{SubjectKind::nic, {{PartKind::nic, nic->id()}}}};
  if (const auto pair = pair_named(part, find);
      pair && pair->first.kind == PartKind::gpu && pair->second.kind == PartKind::gpu) {
    return {{SubjectKind::pair, {pair->first, pair->second}},
            {SubjectKind::pair, {pair->second, pair->first}}};
  }
  throw InputError("'" + part +
                   "' is no GPU or pair that is stored; write a GPU as its index in p2pdoctor "
                   "status, its bus id or its UUID, a pair as A-B, a NIC by its name or GUID, "
                   "nccl, stress, hosts, requirements, or all");
}

// The snapshot, too, holds things against a GPU: its counters, its events, and that it was here.
void drop_facts(const Part& id, const Machine& now, Machine& snapshot) {
  std::erase_if(snapshot.events,
                [&](const Event& event) { return id.slot && event.device == id.slot; });
  const auto index = snapshot.index_of(id);
  if (!index) return;
  Gpu& gpu = snapshot.gpu(*index);
  gpu.ecc_uncorrectable = {};
  gpu.row_remap_failed = {};
  if (gpu.out_of_reach != Why::invisible && (now.pci.empty() || now.device(gpu.bus_id))) return;
  std::vector<Gpu> others = snapshot.gpus;
  others.erase(others.begin() + *index);
  replace_gpus(snapshot, std::move(others));
}

std::string described(const std::vector<Subject>& subjects) {
  const auto& gpus = subjects.front().parts;
  const auto where = [](const Part& id) { return id.slot ? id.slot->text() : id.id; };
  if (gpus.empty()) return "this machine";
  if (subjects.front().kind == SubjectKind::nic) return "the paths to that NIC";
  return gpus.size() == 1 ? "the GPU " + where(gpus[0]) + " and its pairs"
                          : fmt::format("the pair {} and {}", where(gpus[0]), where(gpus[1]));
}

}  // namespace

std::string forget(const Platform& platform, const std::string& part) {
  const store::Lock lock = platform.lock();
  if (!lock.try_take()) throw InputError("nothing was forgotten: a check is running");
  Machine now = platform.read_sysfs();
  redact::remove_secrets(now);
  platform.read_log(now);
  const std::string boot = now.system.boot_id.value_or("");
  StoredState state = recall(platform, boot);
  if (state.later_format) throw InputError("nothing was forgotten: " + state.complaints.front());

  // What `status` shows is forgotten too, though no check has seen it.
  const Report shown = status_from({state.snapshot, state.record}, now, std::nullopt);
  for (const Event& event : state.news_in(now)) state.add_fatal_event(event, boot);
  const std::vector<Subject> subjects = subjects_named(part, shown.machine, state.record);
  if (!state.snapshot && state.record.results.empty() && state.record.fatal_events.empty())
    return "Nothing is stored, so there is nothing to forget.";

  const auto conditions = std::make_shared<const Conditions>(state.conditions_now(now));
  const auto add = [&](const Subject& subject, const std::string& test) {
    Result result = untested(subject, {Why::forgotten, "its results were forgotten"});
    result.probe.name = test;
    result.order = state.record.next_order();
    result.time = utc_now();
    result.conditions = conditions;
    state.record.results.push_back(std::make_shared<const Result>(std::move(result)));
  };
  for (const judge::TestSpec& test : judge::test_table().all()) {
    if (is_family(part) && test.name.starts_with(part)) add({}, test.name);
  }
  if (part == judge::all_requirements) add({}, part);
  for (const Subject& subject : is_family(part) ? std::vector<Subject>{} : subjects)
    add(subject, "");

  const Subject& first = subjects.front();
  store::Snapshot snapshot =
      state.snapshot.value_or(store::Snapshot{{.machine = now}, *conditions});
  Machine& machine = snapshot.report.machine;
  if (first.kind == SubjectKind::gpu) drop_facts(first.parts.front(), now, machine);
  for (const Nic& gone : shown.machine.nics) {
    if (first.kind != SubjectKind::nic || !gone.lost || gone.id() != first.parts.front().id)
      continue;
    std::erase_if(machine.nics, [&](const Nic& nic) { return nic.name == gone.name; });
    std::erase_if(machine.nic_paths, [&](const NicPath& path) { return path.nic == gone.name; });
  }
  if (part == judge::all_requirements) machine.required = {};
  if (part == "all") snapshot = {{.machine = now}, *conditions};
  machine.interfaces = shown.machine.interfaces;
  const Record kept = judge::worth_keeping(state.record, boot);
  snapshot.report = judge::report_on(kept, {.machine = machine}, {.now = snapshot.conditions});
  snapshot.saved = kept.next_order();
  platform.store->save(snapshot, kept);
  if (!platform.folders.empty()) {
    probe::Journal journal(platform.folders.front() / journal_file, boot, 0, true);
    strike_ended_freezes(kept, snapshot.report.machine, journal);
  }
  if (is_family(part)) return "Forgot the stored results of " + part + ".";
  return "Forgot what was stored about " + described(subjects) +
         ". What is still here is untested until p2pdoctor check passes it." +
         (snapshot.report.machine.groups.empty()
              ? ""
              : " A fault of several GPUs together stays: forget nccl, stress or all drops it.");
}

}  // namespace p2pdoctor::engine
