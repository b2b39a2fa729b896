// Release 0.1.0 stored verdicts. This finds the results that they rested on.

#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"
#include "diagnose/compare/requirements.hpp"
#include "diagnose/speed.hpp"
#include "engine/status/stored_state.hpp"
#include "judge/report.hpp"

namespace p2pdoctor::engine {
namespace {

// The numbers in a sentence, in their order.
std::vector<double> numbers_in(std::string_view text) {
  std::vector<double> numbers;
  for (const auto word : split(text)) {
    if (const auto number = leading_number(word)) numbers.push_back(*number);
  }
  return numbers;
}

class Migration {
 public:
  explicit Migration(const store::Snapshot& snapshot)
      : machine_(snapshot.report.machine),
        conditions_(std::make_shared<const Conditions>(snapshot.conditions)) {
    add_events(true);
    for (const Gpu& gpu : machine_.gpus) add_subject(gpu, SubjectKind::gpu, {gpu.index});
    for (const Pair& pair : machine_.pairs) add_pair(pair);
    for (const Measurement& measurement : diagnose::with_staged_rates(machine_.measurements))
      add_measurement(measurement);
    for (const Pair& pair : machine_.pairs) add_slowness(pair);
    for (const Event* event : machine_.events_of(EventKind::test_failed)) add_group(*event);
    add_events(false);
  }

  Record record;

 private:
  // The same file must give the same orders each time, as another user's folder is read again and
  // again.
  Order order_at(const std::string& time) {
    return static_cast<Order>(seconds_of(time).value_or(0) * 1e6) + ++count_;
  }

  void add(Result result, const std::string& time) {
    result.time = time.empty() ? machine_.time : time;
    result.order = order_at(result.time);
    result.conditions = conditions_;
    record.results.push_back(std::make_shared<const Result>(std::move(result)));
  }

  void add_subject(const auto& part, SubjectKind kind, const std::vector<int>& gpus) {
    const Subject subject = machine_.subject(kind, gpus);
    for (const ProbeResult& probe : part.probes) {
      if (probe.name.empty()) continue;
      // Sizes were not stored. A transfer reached at least as far as its first wrong word.
      add({subject,
           probe,
           {probe.mismatch ? std::max<std::int64_t>(probe.mismatch->first_offset, 0) : 0}},
          part.tested_at);
    }
    if (part.code && part.code < Why::left_out) {
      const std::string advice = advice_for(part.code);
      add(untested(subject,
                   {*part.code, advice.empty() ? part.reason
                                               : part.reason.substr(0, part.reason.find(advice))}),
          machine_.time);
    }
  }

  void add_pair(const Pair& pair) {
    add_subject(pair, SubjectKind::pair, {pair.from, pair.to});
    if (pair.control && !pair.control->name.empty())
      add({machine_.subject(SubjectKind::pair, {pair.from, pair.to}), *pair.control},
          pair.tested_at);
  }

  void add_measurement(Measurement measurement) {
    if (!measurement.from || measurement.test.empty()) return;
    if (diagnose::is_held_to_minimum(measurement, machine_.measurements))
      measurement.required = machine_.required.min_bandwidth;
    if (diagnose::why_slow(measurement).empty()) {
      measurement.through_host.reset();
    } else if (measurement.to) {
      shown_slow_.push_back({*measurement.from, *measurement.to});
    }
    const ProbeResult probe{.name = measurement.test,
                            .result = measurement.value ? Outcome::pass : Outcome::skipped,
                            .reason = measurement.reason};
    add({measurement.to ? machine_.subject(SubjectKind::pair, {*measurement.from, *measurement.to})
                        : machine_.subject(SubjectKind::gpu, {*measurement.from}),
         probe,
         {measurement.bytes.value_or(0)},
         measurement},
        machine_.time);
  }

  // A slow pair outlived its measurements, but its reason quotes the rate and the bar that it
  // missed.
  void add_slowness(const Pair& pair) {
    if (pair.verdict != PairVerdict::slow || has(shown_slow_, PairId{pair.from, pair.to})) return;
    const auto numbers = numbers_in(pair.reason);
    Measurement measurement{.test = std::string(benchmark::peer_write)};
    if (numbers.size() == 2) {
      measurement.value = numbers[0];
      (pair.reason.ends_with("host") ? measurement.through_host : measurement.limit) = numbers[1];
    }
    const Subject subject = machine_.subject(SubjectKind::pair, {pair.from, pair.to});
    // Rounding may have put it just above the bar. It is then no fault, and no pass either.
    add(diagnose::why_slow(measurement).empty()
            ? untested(subject, {Why::withdrawn, "it was slow: " + pair.reason})
            : Result{subject, {measurement.test, Outcome::pass}, {}, measurement},
        machine_.time);
  }

  // "GPUs 2, 0, 1 together: all_to_one_write_ce hung: ..."
  void add_group(const Event& event) {
    constexpr std::string_view middle = " together: ";
    const std::string_view text = event.evidence.text;
    const std::size_t at = text.find(middle);
    if (at == std::string_view::npos) return;
    std::vector<int> gpus;
    for (const auto range : split(text.substr(0, at), "GPUs, ")) {
      const auto ends = split(range, "-");
      for (const Gpu& gpu : machine_.gpus) {
        if (!ends.empty() && gpu.index >= to_integer(ends.front()) &&
            gpu.index <= to_integer(ends.back()))
          gpus.push_back(gpu.index);
      }
    }
    const std::string_view description = text.substr(at + middle.size());
    const std::string name(description.substr(0, description.find(' ')));
    const std::string_view rest = description.substr(name.size());
    const Outcome outcome = rest.starts_with(" hung")     ? Outcome::hang
                            : rest.starts_with(" failed") ? Outcome::error
                                                          : Outcome::corrupt;
    if (gpus.empty() || name.empty()) return;
    add({machine_.subject(SubjectKind::group, gpus),
         {name, outcome, std::string(trim(rest.substr(rest.find(':') + 1)))}},
        machine_.time);
  }

  // An event came before a pass of the very check that reported it, and after any older one.
  void add_events(bool before_passes) {
    for (const Event& event : judge::new_fatal_events({}, machine_)) {
      const Gpu* gpu = machine_.gpu_at(event.device);
      const bool passed_since =
          gpu ? gpu->verdict == GpuVerdict::ok &&
                    (gpu->tested_at.empty() || gpu->tested_at == machine_.time)
              : !machine_.passive;
      if (passed_since == before_passes)
        record.fatal_events.push_back({event, conditions_->boot, order_at(machine_.time)});
    }
  }

  const Machine& machine_;
  std::shared_ptr<const Conditions> conditions_;
  std::vector<PairId> shown_slow_;
  int count_ = 0;
};

}  // namespace

Record results_of_first_release(const store::Snapshot& snapshot) {
  Record record;
  record.merge(Migration(snapshot).record);
  return record;
}

}  // namespace p2pdoctor::engine
