// The verdicts on the paths between GPUs and NICs.

#include <algorithm>

#include "diagnose/standing/placement.hpp"
#include "model/gpudirect.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::diagnose {
namespace {

// A shortfall makes the node a problem, and leaves the path as it is.
PairVerdict verdict_of_fault(const Fault& fault) {
  if (fault.harm < Harm::slow) return PairVerdict::untested;
  return fault.harm == Harm::slow ? PairVerdict::slow
                                  : verdict_of_failure(fault.result->probe.result);
}

class PathJudge {
 public:
  PathJudge(const Placement& placement, const Machine& machine, NicPath& path)
      : placement_(placement),
        machine_(machine),
        path_(path),
        nic_(*machine.nic(path.nic)),
        dossier_(placement.nic_dossier(path.id())),
        ending_(placement.ending_of({path.gpu})) {
    for (const Account* account : dossier_.accounts) {
      if (const ResultRef& last = account->ending; last && last->order > ending_.order)
        ending_ = {last->order, {last->probe.code.value(), last->probe.reason}};
    }
  }

  void judge() {
    path_ = {path_.gpu, path_.nic, path_.path, path_.acs_redirect};
    for (const char* name : enum_names(NicProbe{})) show(name);
    for (const Benchmark* which : benchmarks_of(Series::nic)) show(which->name);
    const bool proven =
        path_.passed(NicProbe::host) &&
        ((path_.passed(NicProbe::dma_buf_write) && path_.passed(NicProbe::dma_buf_read)) ||
         (path_.passed(NicProbe::peermem_write) && path_.passed(NicProbe::peermem_read)));
    const auto found = std::ranges::max_element(
        dossier_.faults, {}, [](const Fault* fault) { return verdict_of_fault(*fault); });
    if (found != dossier_.faults.end() && (*found)->harm >= Harm::slow) {
      const Fault& worst = **found;
      path_.verdict = verdict_of_fault(worst);
      path_.reason = story_of(worst);
      path_.code = worst.result->probe.code;
      path_.tested_at = worst.result->time;
    } else if (!nic_.active()) {
      explain({Why::port_down, "its port is not active"});
    } else if (proven && all_were_tried()) {
      path_.verdict = PairVerdict::verified;
    } else if (placement_.outlook().outdated.empty() && !offers_gpudirect(machine_, path_.id())) {
      path_.verdict = PairVerdict::unavailable;
      explain({Why::not_offered, machine_.gpu(path_.gpu).gpudirect.is(false)
                                     ? "the driver offers no GPUDirect RDMA on this GPU"
                                     : "there is neither dma-buf nor a peer-memory module"});
    } else {
      explain(why_untested());
    }
    // A rate means nothing where data arrives wrong.
    if (path_.broken()) path_.measurements.clear();
  }

 private:
  void explain(const Reason& reason) {
    path_.reason = reason.detail + advice_for(reason.code);
    path_.code = reason.code;
  }

  [[nodiscard]] std::optional<Reason> why_void(const Result& result) const {
    const auto which = enum_from<NicProbe>(result.probe.name);
    const bool by_module = which && which != NicProbe::host && !by_dma_buf(*which);
    if (by_module && !placement_.outlook().this_run && result.conditions->peermem &&
        !placement_.outlook().now.peermem)
      return Reason{Why::expired, "expired: the peer-memory module is gone"};
    return placement_.why_void(result, ending_);
  }

  // A fault that stands, or else a pass that holds, or else a skip.
  [[nodiscard]] const Result* speaker_for(const std::string& test) const {
    for (auto fault = dossier_.faults.rbegin(); fault != dossier_.faults.rend(); ++fault) {
      if ((*fault)->result->probe.name == test) return (*fault)->result.get();
    }
    for (const auto tests : {&Account::passes, &Account::skips}) {
      for (const Account* account : dossier_.accounts) {
        const auto found = (account->*tests).find(test);
        if (found != (account->*tests).end() && !why_void(*found->second))
          return found->second.get();
      }
    }
    return nullptr;
  }

  void show(const std::string& test) {
    const Result* result = speaker_for(test);
    if (!result) return;
    if (!result->figure || result->probe.failed()) path_.probes.push_back(result->probe);
    if (result->figure) path_.measurements.emplace_back(*result->figure).from = path_.gpu;
    if (path_.tested_at.empty() || result->time < path_.tested_at) path_.tested_at = result->time;
  }

  // A job may register memory in either way, so one that is there must not go untested.
  [[nodiscard]] bool all_were_tried() const {
    return std::ranges::all_of(
        std::array{NicProbe::dma_buf_read, NicProbe::peermem_read}, [&](NicProbe last) {
          const ProbeResult* probe = path_.probe(last);
          const bool is_there = by_dma_buf(last) ? offers_dma_buf(machine_, path_.id())
                                                 : machine_.system.peermem.is(true);
          return !is_there ||
                 (probe && probe->code != Why::after_failure && probe->code != Why::not_offered);
        });
  }

  // The latest of its being skipped, held back or overtaken.
  [[nodiscard]] Reason why_untested() const {
    const Outlook& outlook = placement_.outlook();
    if (!outlook.outdated.empty()) return {Why::expired, outlook.outdated};
    Ending latest{0,
                  {Why::uncovered, outlook.this_run ? "the check did not get this far"
                                                    : "no check has covered it"}};
    const auto consider = [&](const ResultRef& result) {
      if (!result || result->figure || result->order < latest.order) return;
      const ProbeResult& probe = result->probe;
      const auto why = why_void(*result);
      if (why && probe.passed() && why->code != Why::uncovered) latest = {result->order, *why};
      // Those that were skipped for the control's sake would only repeat it.
      if (!why && !probe.passed() && probe.code != Why::not_offered &&
          probe.code != latest.reason.code)
        latest = {
            result->order,
            {probe.code.value_or(Why::refused), result->is_test() ? probe.story() : probe.reason}};
    };
    for (const Account* account : dossier_.accounts) {
      for (const char* name : enum_names(NicProbe{})) {
        for (const auto* tests : {&account->passes, &account->skips}) {
          if (tests->contains(name)) consider(tests->at(name));
        }
      }
      consider(account->hold);
    }
    return !outlook.this_run && ending_.order > latest.order ? ending_.reason : latest.reason;
  }

  const Placement& placement_;
  const Machine& machine_;
  NicPath& path_;
  const Nic& nic_;
  const Dossier& dossier_;
  Ending ending_;
};

}  // namespace

void judge_nic_paths(const Placement& placement, Machine& machine) {
  if (!placement.outlook().this_run) {
    if (!machine.nics_left_out) pci::add_nearest_nic_paths(machine);
    for (const auto& [id, dossier] : placement.nic_dossiers()) {
      if (!dossier.faults.empty()) machine.ensure_nic_path(id);
    }
  }
  for (NicPath& path : machine.nic_paths) PathJudge(placement, machine, path).judge();
}

}  // namespace p2pdoctor::diagnose
