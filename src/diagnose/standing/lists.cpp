// The figures and the past faults that a report shows.

#include <algorithm>

#include "diagnose/standing/placement.hpp"

namespace p2pdoctor::diagnose {
namespace {

// The figures that hold, and those that stand as faults.
std::vector<const Result*> figures_in(const Placement& placement, const Account& account) {
  std::vector<const Result*> found;
  const Indices gpus = placement.place(account.subject.gpus);
  const auto is_figure = [](const auto& entry) { return entry.second->figure.has_value(); };
  if (std::ranges::none_of(account.passes, is_figure) &&
      std::ranges::none_of(account.skips, is_figure))
    return found;
  const Ending ending = placement.ending_of(gpus);
  const auto holds = [&](const ResultRef& result) {
    return result->figure && !placement.why_void(*result, ending);
  };
  for (const auto& [test, pass] : account.passes) {
    if (holds(pass)) found.push_back(pass.get());
  }
  const bool explains_a_gap =
      placement.outlook().this_run || !placement.dossier(gpus).faults.empty();
  for (const auto& [test, skip] : account.skips) {
    const bool measured = account.passes.contains(test) && holds(account.passes.at(test));
    if (explains_a_gap && holds(skip) && !measured) found.push_back(skip.get());
  }
  return found;
}

// A rate means nothing where data arrives wrong.
void void_if_broken(const Machine& machine, Measurement& figure) {
  const Gpu& gpu = machine.gpu(figure.from.value());
  const Pair* pair = figure.to ? machine.pair(gpu.index, *figure.to) : nullptr;
  const bool pair_is_broken = pair && pair->broken();
  if (!pair_is_broken && gpu.verdict != GpuVerdict::faulty) return;
  figure.value = figure.spread = figure.required = std::nullopt;
  figure.reason = pair_is_broken ? pair->reason : gpu.reason;
}

}  // namespace

void list_figures(const Placement& placement, Machine& machine) {
  std::vector<const Result*> results;
  for (const Account& account : placement.accounts()) {
    for (const Result* result : figures_in(placement, account)) results.push_back(result);
  }
  for (const OpenFault& fault : placement.open_faults()) {
    if (fault.result->figure) results.push_back(fault.result.get());
  }
  std::ranges::sort(results, {}, [](const Result* each) { return std::pair(each->order, each); });
  results.erase(std::unique(results.begin(), results.end()), results.end());

  machine.measurements.clear();
  for (const Result* result : results) {
    const Indices gpus = placement.place(result->subject.gpus);
    if (gpus.empty() || result->subject.kind == SubjectKind::nic_path) continue;
    Measurement figure = result->figure.value();
    figure.from = gpus.front();
    figure.to =
        result->subject.kind == SubjectKind::pair ? std::optional(gpus.back()) : std::nullopt;
    if (figure.to && !machine.pair(gpus.front(), gpus.back())) continue;
    void_if_broken(machine, figure);
    machine.measurements.push_back(std::move(figure));
  }
}

void list_error_rates(const Placement& placement, Machine& machine) {
  std::vector<const Result*> results;
  for (const OpenFault& fault : placement.open_faults()) results.push_back(fault.result.get());
  for (const Account& account : placement.accounts()) {
    for (const auto& [test, pass] : account.passes) {
      if (pass->errors && !pass->errors->fails() &&
          !placement.why_void(*pass, placement.ending_of(placement.place(account.subject.gpus))))
        results.push_back(pass.get());
    }
  }
  machine.error_rates.clear();
  for (const Result* result : results) {
    const Indices gpus = result->errors ? placement.place(result->subject.gpus) : Indices{};
    if (gpus.empty()) continue;
    ErrorRate& rate = machine.error_rates.emplace_back(result->errors.value());
    const Indices pair = placement.place(result->culprit);
    rate.gpu = gpus.front();
    rate.peer = pair.size() == 2 ? std::optional(pair.back()) : std::nullopt;
  }
}

void list_history(const Placement& placement, Machine& machine) {
  machine.history.clear();
  for (const Account& account : placement.accounts()) {
    std::size_t later = account.faults.size();
    for (const Fault& fault : account.faults) {
      const Result& result = *fault.result;
      const Indices gpus = placement.place(result.subject.gpus);
      if ((--later >= faults_remembered && !fault.stands()) || gpus.empty()) continue;
      const auto path = placement.place_path(result.subject);
      if (!path && result.subject.kind == SubjectKind::nic_path) continue;
      machine.history.push_back({result.subject.kind, gpus, result.probe.name, story_of(fault),
                                 result.time, fault.stands(), fault.intermittent(),
                                 fault.cleared ? fault.ended_by->time : "", path ? path->nic : ""});
    }
  }
  std::ranges::stable_sort(machine.history, {}, &PastFault::time);
}

}  // namespace p2pdoctor::diagnose
