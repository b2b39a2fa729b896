#include "judge/report.hpp"

#include "base/text.hpp"
#include "base/time.hpp"
#include "diagnose/diagnose.hpp"
#include "model/inventory/gpudirect.hpp"
#include "model/inventory/merge.hpp"
#include "pci/nic_paths.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::judge {
namespace {

std::string why_out_of_reach(const Machine& machine, const Gpu& gpu, Why why) {
  const PciDevice* device = machine.device(gpu.bus_id);
  if (why == Why::left_out) return "left out by --gpus";
  if (why == Why::other_driver) return "bound to the driver " + (device ? device->driver : "");
  if (why == Why::no_cuda) return "CUDA is not usable";
  if (why != Why::hidden) return "not visible to CUDA";
  const bool by_variable = find_setting(machine.system.environment, "CUDA_VISIBLE_DEVICES") &&
                           (gpu.smi_index.known() || !machine.system.container.is(true));
  return by_variable ? "hidden by CUDA_VISIBLE_DEVICES" : "not given to this container";
}

void give_reason(auto& subject, const Reason& reason) {
  subject.reason = reason.detail;
  subject.code = reason.code;
}

// Writes the judge's answers into the machine's own lists.
class Verdicts {
 public:
  Verdicts(const Record& record, Machine& machine, const JudgeOptions& options)
      : machine_(machine),
        options_(options),
        judge_(record, inventory_of(machine), options),
        rows_(judge_.rows()) {
    std::erase_if(machine.events,
                  [](const Event& event) { return event.kind == EventKind::test_failed; });
    if (!options.this_run) add_links();
    for (Gpu& gpu : machine.gpus) judge_gpu(gpu);
    for (Pair& pair : machine.pairs) judge_pair(pair);
    for (NicPath& path : machine.nic_paths) judge_path(path);
    judge_groups();
    list_results(judge_, options, machine);
    list_events(record, judge_.history(), options.now.boot, machine);
  }

  [[nodiscard]] const std::vector<SummaryRow>& rows() const { return rows_; }

 private:
  // For the node, a fault counts even on a link that the last check could not reach.
  void add_links() {
    if (!machine_.nics_left_out) pci::add_nearest_nic_paths(machine_);
    for (const SummaryRow& row : rows_) {
      if (row.is_fault() && row.subject == SubjectKind::pair)
        machine_.ensure_pair(row.gpus[0], row.gpus[1]);
      if (row.is_fault() && row.subject == SubjectKind::nic_path)
        machine_.ensure_nic_path({row.gpus[0], row.nic});
    }
    form_pairs(machine_);
  }

  // Gives it its probes, and the reason of its worst fault, if it has one that decides a verdict.
  const OpenFault* take(auto& subject, const SummaryRow& place, const Proof& proof) const {
    subject.probes.clear();
    subject.tested_at = subject.reason = "";
    subject.code.reset();
    for (const Result* result : proof.results) {
      if (!result->probe.failed() && (result->measurement || result->errors)) continue;
      subject.probes.push_back(result->probe);
      if (subject.tested_at.empty() || result->time < subject.tested_at)
        subject.tested_at = result->time;
    }
    const OpenFault* worst = nullptr;
    for (const OpenFault& fault : judge_.faults()) {
      const SummaryRow& row = fault.row;
      if (row.is_fault() && row.state != State::problem && row.is_about(place) &&
          (!worst || row.state > worst->row.state))
        worst = &fault;
    }
    if (worst)
      std::tie(subject.reason, subject.code, subject.tested_at) =
          std::tie(worst->row.reason, worst->row.code, worst->row.time);
    return worst;
  }

  static PairVerdict verdict_for(const OpenFault& fault) {
    return fault.row.state == State::slow ? PairVerdict::slow
                                          : verdict_of_failure(fault.fault->result->probe.result);
  }

  void judge_gpu(Gpu& gpu) const {
    const Proof proof = judge_.proof_of(machine_.subject(SubjectKind::gpu, {gpu.index}));
    const OpenFault* worst = take(gpu, {SubjectKind::gpu, {gpu.index}}, proof);
    gpu.verdict = worst ? GpuVerdict::faulty : proof.gap ? GpuVerdict::untested : GpuVerdict::ok;
    if (worst || !proof.gap) return;
    const bool is_out = gpu.out_of_reach && options_.outdated.empty();
    give_reason(
        gpu, is_out ? Reason{*gpu.out_of_reach, why_out_of_reach(machine_, gpu, *gpu.out_of_reach)}
                    : *proof.gap);
  }

  void judge_pair(Pair& pair) const {
    const Subject subject = machine_.subject(SubjectKind::pair, {pair.from, pair.to});
    const Proof proof = judge_.proof_of(subject, !pair.claimed.is(false));
    const OpenFault* worst = take(pair, {SubjectKind::pair, {pair.from, pair.to}}, proof);
    const History& history = judge_.history();
    const ResultRef control =
        worst ? history.of(subject.kind, history.numbers_of(subject.parts)).explanation : nullptr;
    pair.control = control && control->order > worst->fault->result->order
                       ? std::optional(control->probe)
                       : std::nullopt;
    const Conditions* then = worst ? worst->fault->result->conditions.get() : nullptr;
    pair.changed_since =
        then && !then->boot.empty() ? why_settings_changed(*then, options_.now).value_or("") : "";
    // A verdict from before a restart comes with the facts of then.
    if (!options_.outdated.empty()) pair.changed_since.clear();
    pair.verdict = worst          ? verdict_for(*worst)
                   : proof.direct ? PairVerdict::verified
                                  : PairVerdict::untested;
    if (pair.verdict != PairVerdict::untested) return;
    give_reason(pair, proof.gap.value_or(Reason{Why::not_offered}));
    if (!pair.claimed.is(false) || pair.code == Why::expired) return;
    pair.verdict = PairVerdict::unavailable;
    pair.reason = "the driver offers no peer access" +
                  (!proof.gap || pair.code == Why::passive
                       ? ""
                       : ", and the copy through the host is untested: " + pair.reason);
  }

  void judge_path(NicPath& path) const {
    const Proof proof =
        judge_.proof_of(machine_.subject(path.id()),
                        !options_.outdated.empty() || offers_gpudirect(machine_, path.id()));
    const OpenFault* worst = take(path, {SubjectKind::nic_path, {path.gpu}, path.nic}, proof);
    path.verdict = worst ? verdict_for(*worst) : PairVerdict::untested;
    path.measurements.clear();
    for (const Result* result : proof.results) {
      // A rate means nothing where data arrives wrong.
      if (result->measurement && !path.broken())
        path.measurements.emplace_back(*result->measurement).from = path.gpu;
    }
    if (worst) return;
    if (!machine_.nic(path.nic)->active())
      return give_reason(path, {Why::port_down, "its port is not active"});
    if (proof.gap) return give_reason(path, *proof.gap);
    if (proof.direct && nccl_uses_data_direct(machine_, *machine_.nic(path.nic))) {
      path.verdict = PairVerdict::unavailable;
      return give_reason(path,
                         {Why::data_direct,
                          "NCCL takes this NIC's Data Direct function, which p2pdoctor cannot "
                          "test; the way through the CPU passed"});
    }
    path.verdict = proof.direct ? PairVerdict::verified : PairVerdict::unavailable;
    if (!proof.direct)
      give_reason(path,
                  {Why::not_offered, machine_.gpu(path.gpu).gpudirect.is(false)
                                         ? "the driver offers no GPUDirect RDMA on this GPU"
                                         : "there is neither dma-buf nor a peer-memory module"});
  }

  void judge_groups() {
    machine_.groups.clear();
    for (const OpenFault& fault : judge_.faults()) {
      const SummaryRow& row = fault.row;
      if (!row.is_fault() || row.subject != SubjectKind::group || row.state < State::error)
        continue;
      machine_.groups.push_back(
          {row.gpus, verdict_for(fault), row.reason, row.time, {fault.fault->result->probe}});
    }
    const std::vector<int> gpus = machine_.multicast_group();
    const auto gap = gpus.empty() ? std::nullopt
                                  : judge_.proof_of(machine_.subject(SubjectKind::group, gpus)).gap;
    // While a part of it is not proved, that is the reason.
    if (gap && !machine_.has_faults() && !machine_.has_untested())
      rows_.push_back({SubjectKind::group,
                       gpus,
                       {},
                       State::unknown,
                       "multicast: " + gap->detail,
                       gap->code,
                       std::string(multicast_test)});
  }

  Machine& machine_;
  const JudgeOptions& options_;
  Judge judge_;
  std::vector<SummaryRow> rows_;
};

void judge_parts(const Record& record, Report& report, const JudgeOptions& options) {
  report.summary.rows = Verdicts(record, report.machine, options).rows();
}

// The logs and settings of a machine that has changed since are kept only to explain a fault.
void judge_outdated(const Record& record, Report& report, const JudgeOptions& options) {
  Machine& machine = report.machine;
  const Requirements required = std::exchange(machine.required, {});
  std::vector<Event> events = std::exchange(machine.events, {});
  judge_parts(record, report, options);
  const bool faulty = std::ranges::any_of(report.summary.rows, &SummaryRow::is_fault);
  const bool troubled = faulty || !std::ranges::all_of(machine.events, &Event::outlived);
  if (faulty) {
    machine.events = std::move(events);
    judge_parts(record, report, options);
  }
  if (!troubled) machine.observed.clear();
  diagnose::diagnose(report);
  std::erase_if(report.findings, [&](const Finding& finding) {
    return !troubled || finding.severity != Severity::error;
  });
  machine.required = required;
  report.stale = options.outdated;
  if (troubled) return;
  report.symptoms.clear();
  report.remarks.clear();
  report.next.clear();
}

// The causes are not looked for again: age alone is no evidence of any.
void withdraw_old_passes(const Record& record, Report& report, const JudgeOptions& options) {
  summarize(report);
  const std::size_t before = report.summary.rows.size();
  judge_parts(record, report, options);
  summarize(report);
  if (report.summary.rows.size() > before)
    report.stale = "expired: older than " + duration_text(options.max_age.value());
}

}  // namespace

Report report_on(const Record& record, Report facts, const JudgeOptions& options) {
  Report report = std::move(facts);
  report.stale.clear();
  if (options.outdated.empty()) {
    JudgeOptions ageless = options;
    ageless.max_age.reset();
    judge_parts(record, report, ageless);
    diagnose::diagnose(report);
    if (options.max_age) withdraw_old_passes(record, report, options);
  } else {
    judge_outdated(record, report, options);
  }
  summarize(report);
  return report;
}

std::vector<Subject> passed_before(const Record& record, const Machine& machine,
                                   const Conditions& now) {
  const JudgeOptions options{.now = now, .across_boots = true};
  const Judge judge(record, inventory_of(machine), options);
  std::vector<Subject> links;
  for (const Pair& pair : machine.pairs)
    links.push_back(machine.subject(SubjectKind::pair, {pair.from, pair.to}));
  for (const NicPath& path : machine.nic_paths) links.push_back(machine.subject(path.id()));
  std::erase_if(links, [&](const Subject& link) {
    const Proof proof = judge.proof_of(link);
    return !proof.direct || std::ranges::any_of(proof.results, [](const Result* each) {
      return each->probe.failed();
    });
  });
  return links;
}

std::vector<FaultHere> open_faults(const Record& record, const Machine& machine) {
  const JudgeOptions any;
  const Judge judge(record, inventory_of(machine), any);
  std::vector<FaultHere> faults;
  for (const auto& [fault, row] : judge.faults()) {
    const auto place = judge.place(fault->result->subject);
    if (!row.suspended || !place)
      faults.push_back({fault->result, place.value_or(SummaryRow{}).gpus});
  }
  return faults;
}

}  // namespace p2pdoctor::judge
