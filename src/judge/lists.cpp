// The measurements, collectives, counters and past faults that a report shows.

#include "diagnose/speed.hpp"
#include "judge/report.hpp"

namespace p2pdoctor::judge {
namespace {

void list_measurement(const Result& result, const std::vector<int>& gpus, bool is_open,
                      Machine& machine) {
  const bool of_pair = result.subject.kind == SubjectKind::pair;
  const Gpu& gpu = machine.gpu(gpus.front());
  const Pair* pair = of_pair ? machine.pair(gpus.front(), gpus.back()) : nullptr;
  if (result.subject.kind == SubjectKind::nic_path || (of_pair && !pair)) return;
  Measurement& measurement = machine.measurements.emplace_back(result.measurement.value());
  measurement.from = gpu.index;
  measurement.to = pair ? std::optional(pair->to) : std::nullopt;
  if (!is_open && diagnose::falls_short(measurement))
    measurement.required.reset();  // it was forgotten
                                   // A rate means nothing where data arrives wrong.
  const bool pair_is_broken = pair && pair->broken();
  if (!pair_is_broken && gpu.verdict != GpuVerdict::faulty) return;
  measurement.value = measurement.spread = measurement.required = std::nullopt;
  measurement.reason = pair_is_broken ? pair->reason : gpu.reason;
}

Collective collective_of(const Result& result, const std::vector<int>& gpus) {
  Collective shown = result.collective.value();
  shown.gpus = gpus;
  shown.result = result.probe.result;
  shown.reason = result.probe.failed() ? result.probe.description() : result.probe.reason;
  shown.tested_at = result.time;
  return shown;
}

// The faults, and the passes that hold. A skip is shown only where it explains a gap.
std::map<const Result*, const Fault*> results_to_show(const Judge& judge,
                                                      const JudgeOptions& options) {
  std::map<const Result*, const Fault*> shown;
  for (const auto& [fault, row] : judge.faults()) {
    if (!row.suspended) shown[fault->result.get()] = fault;
  }
  for (const Result* result : judge.holding()) {
    const auto is_its_fault = [&](const OpenFault& open) {
      return open.fault->result->subject == result->subject;
    };
    const bool matters = result->probe.passed()
                             ? !result->errors || !result->errors->fails()
                             : !result->measurement || options.this_run ||
                                   std::ranges::any_of(judge.faults(), is_its_fault);
    if (matters &&
        (result->measurement || result->errors || result->subject.kind == SubjectKind::group))
      shown.try_emplace(result);
  }
  return shown;
}

void list_history(const Judge& judge, Machine& machine) {
  machine.history.clear();
  for (const Fault* fault : judge.history().remembered()) {
    const Result& result = *fault->result;
    const auto place = judge.place(result.subject);
    if (!place) continue;
    machine.history.push_back({result.subject.kind, place->gpus, result.probe.name,
                               describe(result, fault->kind), result.time, fault->is_open(),
                               !fault->relapse.empty(), fault->cleared ? fault->ended_by->time : "",
                               place->nic});
  }
}

}  // namespace

void list_results(const Judge& judge, const JudgeOptions& options, Machine& machine) {
  const auto gpus_of = [&](const Subject& subject) {
    return judge.place(subject).value_or(SummaryRow{}).gpus;
  };
  const auto shown = results_to_show(judge, options);
  std::vector<std::pair<const Result*, const Fault*>> in_order(shown.begin(), shown.end());
  std::ranges::sort(in_order, {}, [](const auto& each) { return each.first->order; });

  machine.measurements.clear();
  machine.error_rates.clear();
  machine.collectives.clear();
  machine.multicast.reset();
  for (const auto& [result, fault] : in_order) {
    const std::vector<int> gpus = gpus_of(result->subject);
    if (gpus.empty()) continue;
    if (result->measurement) list_measurement(*result, gpus, fault != nullptr, machine);
    if (result->errors) {
      ErrorRate& rate = machine.error_rates.emplace_back(*result->errors);
      const std::vector<int> blamed = gpus_of(result->blamed());
      rate.gpu = gpus.front();
      rate.peer = blamed.size() == 2 ? std::optional(blamed.back()) : std::nullopt;
    }
    if (result->probe.name == multicast_test &&
        !(machine.multicast && machine.multicast->result.failed()))
      machine.multicast = {gpus, result->probe};
    if (!result->collective) continue;
    machine.collectives.push_back(collective_of(*result, gpus));
    for (const auto& [comparison, failure] :
         fault ? fault->comparisons : decltype(fault->comparisons){}) {
      if (const std::vector<int> among = gpus_of(comparison->subject); among.size() > 1)
        machine.collectives.emplace_back(collective_of(*comparison, among)).run =
            result->collective->run;
    }
  }
  list_history(judge, machine);
}

}  // namespace p2pdoctor::judge
