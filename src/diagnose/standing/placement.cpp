#include "diagnose/standing/placement.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/text.hpp"
#include "model/time.hpp"

namespace p2pdoctor::diagnose {
namespace {

bool rests_on_p2p(const Result& result) {
  if (const auto probe = enum_from<Probe>(result.probe.name)) return needs_p2p(*probe);
  const Benchmark* which = find_benchmark(result.probe.name);
  return which && which->between_gpus() && !which->staged;
}

bool too_old(const std::string& time, double clock, double max_age) {
  constexpr double clock_drift = 300;  // further ahead than this, a time tells nothing
  const double age = clock - seconds_of(time).value_or(0);
  return age > max_age || age < -clock_drift;
}

void extend(Ending& ending, Order order, const Reason& reason) {
  if (order > ending.order) ending = {order, reason};
}

}  // namespace

Placement::Placement(const Record& record, const Machine& machine, const Outlook& outlook)
    : machine_(machine), outlook_(outlook), accounts_(ledger_of(record)) {
  for (const Sighting& sighting : record.sightings) {
    if (sighting.boot == outlook.now.boot) sightings_.push_back(sighting);
  }
  for (const Account& account : accounts_) {
    const Indices gpus = place(account.subject.gpus);
    if (const auto path = place_path(account.subject))
      nic_dossiers_[*path].accounts.push_back(&account);
    if (account.subject.kind < SubjectKind::group && gpus.size() == account.subject.gpus.size())
      dossiers_[gpus].accounts.push_back(&account);
  }
  for (const Account& account : accounts_) {
    for (const Fault& fault : account.faults) {
      if (fault.stands()) lay(account, fault);
    }
  }
}

Indices Placement::place(const std::vector<GpuId>& ids) const {
  Indices gpus;
  for (const GpuId& id : ids) {
    const auto index = machine_.index_of(id);
    if (!index || has(gpus, *index)) return {};
    gpus.push_back(*index);
  }
  return gpus;
}

const Dossier& Placement::dossier(const Indices& gpus) const {
  static const Dossier nothing;
  const auto found = dossiers_.find(gpus);
  return found == dossiers_.end() ? nothing : found->second;
}

std::optional<NicPathId> Placement::place_path(const Subject& subject) const {
  if (subject.kind != SubjectKind::nic_path) return std::nullopt;
  const auto gpu = machine_.index_of(subject.gpus.front());
  const auto nic = std::ranges::find(machine_.nics, subject.nic, &Nic::id);
  if (!gpu || nic == machine_.nics.end()) return std::nullopt;
  return NicPathId{*gpu, nic->name};
}

const Dossier& Placement::nic_dossier(const NicPathId& path) const {
  static const Dossier nothing;
  const auto found = nic_dossiers_.find(path);
  return found == nic_dossiers_.end() ? nothing : found->second;
}

// Turning P2P off is a repair, once copies through the host have passed. The fault is not cleared:
// it stands again when the driver offers P2P again.
bool Placement::is_dormant(const Result& fault, const Indices& gpus) const {
  const auto without_p2p = [&](int peer) {
    const Pair* pair = machine_.pair(gpus.front(), peer);
    const auto staged_since = [&](const Account* account) {
      const auto pass = account->passes.find(std::string(name_of(Probe::staged_copy)));
      // One that followed the failure was made while the driver still offered P2P.
      return pass != account->passes.end() && pass->second->order > fault.order &&
             pass->second->probe.code != Why::after_failure;
    };
    return pair && pair->claimed.is(false) &&
           std::ranges::any_of(dossier({gpus.front(), peer}).accounts, staged_since);
  };
  return rests_on_p2p(fault) && std::ranges::any_of(gpus, without_p2p);
}

void Placement::lay(const Account& account, const Fault& fault) {
  const Result& result = *fault.result;
  const bool of_a_group = result.subject.kind == SubjectKind::group;
  const Indices gpus = place(of_a_group ? result.subject.gpus : account.subject.gpus);
  // A check's own report speaks only of what it was asked to test.
  const auto left_out = [&](int index) { return !machine_.gpu(index).in_scope; };
  if (is_dormant(result, gpus) || (outlook_.this_run && std::ranges::any_of(gpus, left_out)))
    return;
  if (result.subject.kind == SubjectKind::nic_path) {
    const auto path = place_path(account.subject);
    open_faults_.push_back({fault.result, path ? gpus : Indices{}});
    if (path) nic_dossiers_[*path].faults.push_back(&fault);
    return;
  }
  open_faults_.push_back({fault.result, gpus});
  if (gpus.empty()) return;
  const Indices culprit = place(result.culprit);
  if (of_a_group && culprit.empty()) return group_faults_.push_back(&fault);
  auto& faults = dossiers_[culprit.empty() ? gpus : culprit].faults;
  faults.push_back(&fault);
  std::ranges::stable_sort(faults, {}, [](const Fault* each) { return each->result->order; });
}

Ending Placement::ending_of(const Indices& gpus) const {
  Ending ending;
  const auto take_holds = [&](const Indices& subject) {
    for (const Account* account : dossier(subject).accounts) {
      if (const ResultRef& last = account->ending)
        extend(ending, last->order, {last->probe.code.value(), last->probe.reason});
    }
  };
  take_holds({});
  take_holds(gpus);
  for (const int index : gpus) {
    take_holds({index});
    for (const Account* account : dossier({index}).accounts) {
      for (const Fault& fault : account->faults) {
        if (fault.harm == Harm::broken)
          extend(ending, fault.result->order,
                 {Why::gpu_failed, fmt::format("GPU {} did not pass its own test", index)});
      }
    }
  }
  for (const Sighting& sighting : sightings_) {
    const Gpu* gpu = machine_.gpu_at(sighting.event.device);
    const bool on_a_switch = sighting.event.kind == EventKind::sxid && gpus.size() > 1;
    if (on_a_switch || (gpu && has(gpus, gpu->index)))
      extend(ending, sighting.order, {Why::logged_fault, "a fatal event came after its last test"});
  }
  return ending;
}

std::optional<Reason> Placement::why_void(const Result& result, const Ending& ending) const {
  if (outlook_.this_run && result.order < *outlook_.this_run) return Reason{};
  if (!outlook_.outdated.empty()) return Reason{Why::expired, outlook_.outdated};
  if (result.order < ending.order) return ending.reason;
  if (outlook_.this_run) return std::nullopt;
  const auto [change, first] = changes_.try_emplace(result.conditions.get());
  if (first) change->second = why_changed(*result.conditions, outlook_.now);
  if (change->second) return Reason{Why::expired, "expired: " + *change->second};
  if (outlook_.max_age && too_old(result.time, outlook_.clock, *outlook_.max_age))
    return Reason{Why::expired, "expired: older than " + duration_text(*outlook_.max_age)};
  return std::nullopt;
}

std::vector<OpenFault> open_faults(const Record& record, const Machine& machine) {
  const Outlook any;
  return Placement(record, machine, any).open_faults();
}

}  // namespace p2pdoctor::diagnose
