#include "engine/check/steps.hpp"

#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "checks/gpu/campaign.hpp"
#include "checks/nic/session.hpp"
#include "checks/stress/session.hpp"
#include "diagnose/compare/requirements.hpp"
#include "diagnose/risk.hpp"
#include "diagnose/speed.hpp"
#include "engine/check/result_writer.hpp"
#include "engine/status/snapshot.hpp"
#include "judge/report.hpp"
#include "pci/tree.hpp"
#include "remedy/follow_up.hpp"
#include "store/folder.hpp"

namespace p2pdoctor::engine {
namespace {

class CheckRun {
 public:
  CheckRun(const Platform& platform, const CheckOptions& options, const probe::Limits& limits,
           bool locked)
      : platform_(platform),
        options_(options),
        locked_(locked),
        machine_(platform.inspect()),
        supervisor_(machine_, journal_, limits,
                    {platform.launch, platform.console.say, platform.console.progress,
                     [this](Result result) { record(std::move(result)); },
                     [this] { return state_.record.next_order(); }},
                    run_) {}

  Report run() {
    recall_earlier_runs();
    began_ = state_.record.next_order();
    std::optional<Reason> stopped = until_stopped([&] { take_inventory(); });
    open_writer();
    if (!stopped) stopped = until_stopped([&] { test(); });
    proven_.stopped = stopped;
    if (options_.afterwards) {
      const auto late = until_stopped([&] { options_.afterwards(supervisor_, proven_); });
      if (!stopped) stopped = late;
    }
    supervisor_.retire_all();
    if (stopped) explain_stop(*stopped);
    probe::hold_the_rest(supervisor_, stopped.value_or(Reason{Why::refused, "it was not tested"}));
    if (stopped) excuse_nccl(supervisor_, options_, state_.record, began_, *stopped);
    restate_measurements();
    read_log();  // the probes may have caused faults
    for (const Event& event : judge::new_fatal_events(state_.record, machine_)) writer_->add(event);
    judge_repairs();
    const bool stored = writer_->fold(whole_node());
    if (stored) strike_ended_freezes(state_.record, machine_, journal_);
    note_what_status_sees();

    Report report = judge::report_on(
        state_.record, {.machine = machine_},
        {.now = writer_->conditions(), .this_run = began_, .asked = asked_tests()});
    if (report.summary.partial && report.verdict() != Verdict::problem &&
        std::ranges::any_of(judge::open_faults(state_.record, machine_),
                            [](const auto& fault) { return !fault.gpus.empty(); }))
      report.machine.note(
          "What this check left out has an open fault, which p2pdoctor status shows.");
    try {
      if (stored && !options_.beside_job) platform_.store->save_check(report);
    } catch (const InputError& error) {
      warn(std::string("This check was not kept for diff: ") + error.what() + ".");
    }
    return report;
  }

 private:
  static std::optional<Reason> until_stopped(const std::function<void()>& work) {
    try {
      work();
      return std::nullopt;
    } catch (const probe::Stopped& stopped) {
      return stopped.reason();
    }
  }

  void warn(const std::string& message) {
    if (!has(machine_.notes, message)) platform_.console.say(message);
    machine_.note(message);
  }

  [[nodiscard]] std::vector<std::string> asked_tests() const {
    std::vector<std::string> names;
    if (options_.nccl == NcclTest::always)
      std::ranges::transform(all_operations, std::back_inserter(names),
                             [](Operation each) { return test_name(each); });
    if (const auto& plan = options_.benchmarks; plan && plan->named) {
      for (const Benchmark* which : plan->cases)
        names.push_back((plan->sweep ? sweep_of(*which) : which)->name);
    }
    return names;
  }

  [[nodiscard]] bool crosses_links() const { return options_.loopback == 0; }

  void read_log() {
    log_is_readable_ = platform_.read_log(machine_);
    for (const Event& xid : xids_) {
      const auto is_logged = [&](const Event& event) { return event.repeats(xid); };
      if (std::ranges::none_of(machine_.events, is_logged)) machine_.record(xid);
    }
  }

  void recall_earlier_runs() {
    machine_.source = options_.loopback > 0 ? Source::loopback : Source::live;
    machine_.passive = options_.passive;
    machine_.required = options_.required;
    machine_.nics_left_out = options_.nics.kind == NicChoice::Kind::none;
    machine_.observed = options_.symptoms;
    if (options_.stress_seconds) machine_.stress = Stress{.planned = *options_.stress_seconds};
    if (options_.loopback > 0) return;
    const std::string boot = machine_.system.boot_id.value_or("");
    state_ = recall(platform_, boot);
    machine_.interfaces = state_.interfaces_for(machine_);
    for (const std::string& complaint : state_.complaints) warn(complaint);
    if (!platform_.folders.empty())
      journal_ = probe::Journal(platform_.folders.front() / journal_file, boot, run_, locked_);
  }

  void take_inventory() {
    if (!locked_) throw probe::Stopped(Why::locked, "another check is running");
    if (options_.benchmarks || options_.stress_seconds) supervisor_.use_many_queues();
    probe::take_inventory(supervisor_);
    const auto is_waiting = [&](int pid) {
      return pid == options_.own_pid ||
             (options_.own_pid && store::is_waiting(platform_.folders, pid));
    };
    for (Gpu& gpu : machine_.gpus) {
      const auto ours = static_cast<int>(std::erase_if(gpu.process_ids, is_waiting));
      if (ours > 0)
        gpu.other_processes.set(gpu.other_processes.value_or(ours) - ours,
                                gpu.other_processes.evidence());
    }
  }

  // From here on, whatever is found outlives a kill.
  void open_writer() {
    // Asking CUDA may have loaded the driver.
    const bool driver_was_loaded = !conditions_of(machine_).driver.empty();
    const Conditions conditions =
        state_.conditions_now(driver_was_loaded ? machine_ : platform_.read_sysfs());
    if (state_.snapshot) miss_vanished_parts(machine_, conditions, *state_.snapshot);
    pci::trace_paths(machine_);
    adopt_baseline(machine_, options_);
    surveyed_ = {.report = {.machine = machine_}, .conditions = conditions};
    if (!options_.gpus.empty() && machine_.gpus_seen_by_cuda() > 0)
      probe::select_gpus(machine_, options_.gpus);
    if (options_.loopback > 0) probe::loop_back(machine_, options_.loopback);
    choose_nic_paths(machine_, options_.nics, state_.record);

    const bool keeps =
        locked_ && options_.loopback == 0 && (state_.snapshot || !machine_.gpus.empty());
    writer_.emplace(state_, keeps ? platform_.store.get() : nullptr, conditions, machine_.time,
                    [this](const std::string& message) { warn(message); });
    read_log();
    for (const Event& event : state_.news_in(machine_)) writer_->add(event);
    for (const Gpu& gpu : machine_.gpus) {
      if (!gpu.out_of_reach) continue;
      const Result missed = untested(
          machine_.subject(SubjectKind::gpu, {gpu.index}),
          {*gpu.out_of_reach, "CUDA did not show " + gpu_list({gpu.index}) + " to a later check"});
      if (missed.ends_passes()) writer_->add(missed);
    }
    for (const Nic& nic : machine_.nics) {
      if (nic.lost)
        writer_->add(untested({SubjectKind::nic, {{PartKind::nic, nic.id()}}},
                              {Why::invisible, "its NIC was gone for a time"}));
    }
    if (options_.loopback > 0) machine_.repairs.clear();
    if (options_.loopback == 0)
      remedy::gather_repairs(state_.snapshot ? state_.snapshot->report : Report{}, machine_);
    judge_repairs();
    if (!options_.passive) writer_->fold(whole_node());
  }

  void judge_repairs() {
    if (!machine_.repairs.empty())
      machine_.repairs = judged_repairs(state_, writer_->conditions(), whole_node().machine);
  }

  void test() {
    if (options_.passive) throw probe::Stopped(Why::passive, "--passive probes nothing");
    warn_about_journal();
    std::optional<std::vector<Subject>> proven;
    const auto caution = [&](const auto& link, const Subject& subject) {
      std::string risk = diagnose::risk_of(machine_, link);
      if (risk.empty()) risk = diagnose::doubt_about(machine_, link);
      if (!risk.empty() && !proven)
        proven = judge::passed_before(state_.record, machine_, writer_->conditions());
      return proven && has(*proven, subject) ? "" : risk;
    };
    const probe::Cautions cautions{
        [&](const Pair& pair) {
          return caution(pair, machine_.subject(SubjectKind::pair, {pair.from, pair.to}));
        },
        [&](const NicPath& path) { return caution(path, machine_.subject(path.id())); }};
    const probe::Clearance cleared =
        probe::apply_holds(supervisor_, marks_of(state_, machine_), options_.force, cautions,
                           options_.cautious ? nullptr : platform_.console.confirm);
    if (options_.beside_job) return test_beside_job(supervisor_, cleared, *options_.beside_job);
    const auto earlier_faults = judge::open_faults(state_.record, machine_);
    probe::run_probes(supervisor_, cleared);
    auto nic_paths = rdma::test_paths(supervisor_, cleared);
    if (options_.benchmarks) {
      bench::measure(supervisor_, cleared.load, *options_.benchmarks);
      look_again(supervisor_, cleared.load, measurements_);
      if (measurements_.empty())
        machine_.note("Nothing was measured: the tests need GPUs or pairs that have passed.");
    } else {
      bench::measure_quickly(supervisor_);
      repeat(earlier_faults, cleared.load);
      look_again(supervisor_, cleared.load, measurements_);
    }
    std::vector<NicPathId> sound;
    std::ranges::transform(nic_paths, std::back_inserter(sound), &rdma::ProvenPath::id);
    test_groups(supervisor_, platform_, options_, state_.record, began_, cleared.load, sound);
    if (options_.afterwards) sum_up(nic_paths, sound, cleared.load);
    if (!options_.stress_seconds) return;
    const double for_nics = nic_paths.empty() ? 0 : *options_.stress_seconds * nic_share;
    stress::run(supervisor_, cleared.load,
                {*options_.stress_seconds - for_nics, platform_.read_aer}, xids_);
    std::erase_if(nic_paths,
                  [&](const auto& path) { return !supervisor_.progress().gpu_works(path.id.gpu); });
    if (machine_.stress.value().complete)
      rdma::stress_paths(supervisor_, std::move(nic_paths), for_nics);
  }

  void sum_up(const std::vector<rdma::ProvenPath>& paths, const std::vector<NicPathId>& sound,
              probe::Load allowed) {
    proven_ = {paths, barriers_of(state_.record, machine_, allowed),
               nccl_setup(supervisor_, options_)};
    if (proven_.nccl.library.empty()) proven_.nccl.library = platform_.find_nccl();
    keep_off_unproven_paths(machine_, sound, proven_.nccl);
    for (const auto& [result, gpus] : judge::open_faults(state_.record, machine_)) {
      const auto ends = result->blamed().parts;
      if (!gpus.empty() && !result->probe.failed() && result->blamed().kind == SubjectKind::pair)
        proven_.slow.push_back(
            {machine_.index_of(ends[0]).value_or(-1), machine_.index_of(ends[1]).value_or(-1)});
      proven_.nccl_fails |=
          !gpus.empty() && result->subject.kind == SubjectKind::group && result->probe.failed();
    }
    for (const Result& result : measurements_) {
      const Measurement& each = result.measurement.value();
      if (each.test == benchmark::quick_peer && each.from && each.to && each.value)
        proven_.rates[{*each.from, *each.to}] = *each.value;
    }
  }

  // Only the test that found a fault can clear it, and one check must do for a repaired machine.
  void repeat(const std::vector<judge::FaultHere>& faults, probe::Load allowed) {
    std::vector<ResultRef> repeated;
    for (const auto& [result, gpus] : faults) {
      if (gpus.empty() || has(repeated, result)) continue;
      repeated.push_back(result);
      const probe::Test test{result->probe.name, result->subject.kind, gpus, result->covered};
      probe::repeat_probe(supervisor_, test);
      bench::repeat_benchmark(supervisor_, allowed, test);
    }
  }

  void record(Result result) {
    if (options_.beside_job && result.probe.result != Outcome::corrupt) {
      if (!result.probe.passed() && result.probe.code != Why::refused)
        options_.beside_job->why_untested = result.probe.reason;
      return;
    }
    if (auto& measurement = result.measurement;
        measurement && result.subject.kind == SubjectKind::nic_path) {
      measurement->from = machine_.index_of(result.subject.parts.front());
      diagnose::set_nic_limit(machine_, result.subject, *measurement);
      diagnose::set_first_thresholds(machine_, *measurement);
    } else if (measurement) {
      if (crosses_links()) diagnose::set_limit(machine_, *measurement);
      diagnose::set_first_thresholds(machine_, *measurement);
      measurements_.push_back(result);
    }
    writer_.value().add(std::move(result));
  }

  // Two of a measurement's thresholds are known only once all is measured. Where they matter, it is
  // recorded again with them.
  void restate_measurements() {
    std::vector<Measurement> all;
    for (const Result& result : measurements_) all.push_back(result.measurement.value());
    if (crosses_links()) all = diagnose::with_staged_rates(std::move(all));
    diagnose::set_final_thresholds(machine_, all);
    for (std::size_t i = 0; i < all.size(); ++i) {
      Measurement& measurement = all[i];
      const Measurement& before = measurements_[i].measurement.value();
      const bool newly_slow =
          !diagnose::why_slow(measurement).empty() && diagnose::why_slow(before).empty();
      if (!measurement.value || (!newly_slow && measurement.required == before.required)) continue;
      measurements_[i].measurement = measurement;
      writer_->add(measurements_[i]);
    }
  }

  void explain_stop(const Reason& stopped) {
    if (stopped.code != Why::passive && !options_.beside_job) writer_->add(untested({}, stopped));
    if (!measurements_.empty()) machine_.note("Measuring ended early: " + stopped.detail + ".");
    if (!locked_) warn("Nothing was tested: another check is running and holds the lock.");
  }

  // The facts to store: this run's, and the earlier ones about what it did not see.
  [[nodiscard]] Report whole_node() const {
    Machine whole = machine_;
    whole.stress.reset();
    diagnose::drop_rates(whole.required);
    if (!options_.gpus.empty()) widen(whole, writer_->conditions(), surveyed_);
    if (!state_.snapshot) return {.machine = std::move(whole)};
    widen(whole, writer_->conditions(), *state_.snapshot);
    if (!log_is_readable_ && state_.snapshot->conditions.same_boot(writer_->conditions())) {
      for (const Event& event : state_.snapshot->report.machine.events) {
        if (event.in_kernel_log()) whole.record(event);
      }
    }
    return {.machine = std::move(whole)};
  }

  void warn_about_journal() {
    if (options_.loopback > 0 || machine_.pairs.empty() || platform_.folders.empty() ||
        !journal_.trouble().empty())
      return;
    if (store::is_short_lived(platform_.folders.front(), machine_.system.container.is(true))) {
      warn("The journal in " + platform_.folders.front().string() +
           " will not outlive this container or boot, so a freeze would not be remembered. Point "
           "P2PDOCTOR_STATE_DIR at a lasting folder.");
    }
  }

  // Where `status` will not agree with this report.
  void note_what_status_sees() {
    std::error_code unreadable;
    if (writer_->found_fault() && options_.loopback == 0 && platform_.folders.size() > 1 &&
        std::filesystem::exists(platform_.folders.back() / store::verdict_file, unreadable))
      warn(
          "What this check found is stored for this user alone, so p2pdoctor status is now out of "
          "date for others, such as a scheduler. Run the check as root.");
    if (!state_.snapshot || state_.snapshot->report.shortfalls.empty()) return;
    Machine whole = whole_node().machine;
    for (const std::string& shortfall : diagnose::shortfalls_of(whole)) {
      if (!has(diagnose::shortfalls_of(machine_), shortfall))
        machine_.note(
            "An earlier requirement holds for p2pdoctor status, until it is met or "
            "p2pdoctor forget requirements drops it: " +
            shortfall);
    }
  }

  const Platform& platform_;
  const CheckOptions& options_;
  bool locked_;
  int run_ = static_cast<int>(std::random_device()() >> 3);
  Order began_ = 0;
  Machine machine_;
  store::Snapshot surveyed_;  // before --gpus narrowed it
  bool log_is_readable_ = false;
  StoredState state_;
  probe::Journal journal_;
  probe::Supervisor supervisor_;
  std::optional<ResultWriter> writer_;
  std::vector<Result> measurements_;
  Proven proven_;
  std::vector<Event> xids_;  // that NVML announced
};

}  // namespace

Report run_check(const Platform& platform, const CheckOptions& options, const probe::Limits& limits,
                 bool locked) {
  return CheckRun(platform, options, limits, locked).run();
}

}  // namespace p2pdoctor::engine
