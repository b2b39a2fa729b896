#include "judge/summary.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "diagnose/compare/baseline.hpp"
#include "diagnose/compare/requirements.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/tables/bus_bandwidth.hpp"
#include "diagnose/tables/xids.hpp"

namespace p2pdoctor::judge {
namespace {

using Rows = std::vector<SummaryRow>;

State state_for(PairVerdict verdict) {
  return enum_from<State>(name_of(verdict)).value_or(State::unknown);
}

// A paste or an older report has verdicts, and no rows.
void add_rows_of_parts(const Machine& machine, Rows& rows) {
  const bool pasted = machine.source == Source::text;
  const State unproved = pasted || machine.passive ? State::unproven : State::unknown;
  const auto add = [&](SummaryRow row) {
    const auto says_it = [&](const SummaryRow& old) {
      return old.is_fault() && old.is_about(row) && old.state >= row.state;
    };
    if (row.state <= State::unknown || std::ranges::none_of(rows, says_it))
      rows.push_back(std::move(row));
  };
  const auto add_part = [&](const auto& part, SummaryRow row) {
    std::tie(row.reason, row.code, row.time) = std::tie(part.reason, part.code, part.tested_at);
    add(std::move(row));
  };
  for (const Gpu& gpu : machine.gpus) {
    const bool hung = std::ranges::count(gpu.probes, Outcome::hang, &ProbeResult::result) > 0;
    if (gpu.verdict == GpuVerdict::faulty)
      add_part(gpu, {SubjectKind::gpu, {gpu.index}, {}, hung ? State::hang : State::faulty});
    if (gpu.left_untested() && !pasted)
      add_part(gpu, {SubjectKind::gpu, {gpu.index}, {}, unproved});
  }
  for (const Pair& pair : machine.pairs) {
    const bool is_excused = pasted || pair.verdict == PairVerdict::unavailable;
    if (pair.faulty() || pair.left_untested())
      add_part(pair, {SubjectKind::pair,
                      {pair.from, pair.to},
                      {},
                      !pair.faulty() && is_excused ? unproved : state_for(pair.verdict)});
  }
  for (const NicPath& path : machine.nic_paths) {
    if (path.faulty() || (path.left_untested() && !pasted))
      add_part(path, {SubjectKind::nic_path,
                      {path.gpu},
                      path.nic,
                      path.faulty() ? state_for(path.verdict) : unproved});
  }
  for (const Group& group : machine.groups)
    add({SubjectKind::group,
         group.gpus,
         {},
         std::max(state_for(group.verdict), State::error),
         group.reason});
  for (const ErrorRate& rate : machine.error_rates) {
    if (!rate.fails()) continue;
    add(rate.peer
            ? SummaryRow{SubjectKind::pair,
                         {rate.gpu, *rate.peer},
                         {},
                         State::problem,
                         rate.description()}
            : SummaryRow{SubjectKind::gpu, {rate.gpu}, {}, State::problem, rate.description()});
  }
}

const Finding* first_error(const Report& report, std::string_view cause = {}) {
  const auto found = std::ranges::find_if(report.findings, [&](const Finding& finding) {
    return finding.severity == Severity::error && (cause.empty() || finding.cause == cause);
  });
  return found == report.findings.end() ? nullptr : &*found;
}

// Schedulers put up with a slow link, which must not hide an error that has nothing to do with it.
const Finding* error_besides_slowness(const Report& report) {
  Report brisk{.machine = report.machine};
  brisk.machine.measurements.clear();
  const auto speed_up = [](auto& link) {
    if (link.verdict == PairVerdict::slow) link.verdict = PairVerdict::verified;
  };
  std::ranges::for_each(brisk.machine.pairs, speed_up);
  std::ranges::for_each(brisk.machine.nic_paths, speed_up);
  diagnose::diagnose(brisk);
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::error && first_error(brisk, finding.cause)) return &finding;
  }
  return nullptr;
}

bool left_unexplained(const Report& report) {
  const bool only_prose =
      report.recognised.empty() || report.recognised == std::vector<std::string>{prose_format};
  const bool explained = std::ranges::any_of(report.findings, [](const Finding& finding) {
    return finding.confidence != Confidence::possible;
  });
  const auto complaint = [&](Symptom symptom) {
    return !explained || (symptom != Symptom::unavailable && symptom != Symptom::slow);
  };
  const auto all_reduce = diagnose::judge_bus_bandwidth(report.machine);
  return only_prose || !diagnose::unknown_xids(report.machine).empty() ||
         (all_reduce && all_reduce->low) || has(report.symptoms, Symptom::hang) ||
         has(report.symptoms, Symptom::corrupt) ||
         std::ranges::any_of(report.machine.observed, complaint);
}

// What the node as a whole lacks.
void add_gaps_of_node(const Report& report, Rows& rows) {
  const Machine& machine = report.machine;
  const auto add = [&](bool holds, State state, const std::string& reason, bool leads = true) {
    if (holds) rows.insert(leads ? rows.begin() : rows.end(), {.state = state, .reason = reason});
  };
  const bool live = machine.source != Source::text;
  const bool is_proved =
      std::ranges::count(machine.gpus, GpuVerdict::ok, &Gpu::verdict) > 0 || machine.passive;
  const bool is_usable = std::ranges::any_of(
      machine.gpus, [](const Gpu& gpu) { return gpu.in_scope && gpu.cuda_ordinal.known(); });
  const std::string baseline_gap = live ? diagnose::baseline_gap(machine) : "";
  add(machine.stress && !machine.stress->complete, State::unknown,
      "the load did not run to its end", false);
  add(diagnose::cannot_prove_required_rdma(machine), State::unknown,
      "GPUDirect RDMA is required, and these NICs cannot be tested", false);
  add(!baseline_gap.empty(), State::unknown, baseline_gap, false);
  add(live && !(is_proved && is_usable), State::unknown, "the check could not tell", false);
  add(machine.failure() || (machine.job && (machine.job->sign(MatchKind::inconclusive) ||
                                            machine.job->sign(MatchKind::dcgm_link_down))),
      State::unknown, "the text shows a failure", false);
  add(live && !machine.events_of(EventKind::driver_hang).empty(), State::unknown,
      "the driver did not answer");
  add(live && machine.gpus.empty(), State::unknown, "no NVIDIA GPU was found");
  add(!live, !live && left_unexplained(report) ? State::unknown : State::unproven,
      "a pasted text proves no pair good");
  add(machine.source == Source::loopback, State::unproven, "a loopback run tests no link");
  add(!report.stale.empty(), State::unknown, report.stale);
}

// Returns the finding that explains the worst of it.
const Finding* add_faults_of_node(const Report& report, Rows& rows) {
  const Machine& machine = report.machine;
  const auto worst = [&] {
    State state = State::ok;
    for (const SummaryRow& row : rows) state = row.is_fault() ? std::max(state, row.state) : state;
    return state;
  };
  const Finding* error =
      worst() == State::slow ? error_besides_slowness(report) : first_error(report);
  if (error && worst() < State::problem) {
    rows.insert(rows.begin(),
                {.subject = error->gpus.empty() ? SubjectKind::node : SubjectKind::gpu,
                 .gpus = error->gpus,
                 .state = State::problem,
                 .reason = error->summary});
  }
  for (auto unmet = report.shortfalls.rbegin(); unmet != report.shortfalls.rend(); ++unmet)
    rows.insert(rows.begin(), {.state = State::problem, .reason = *unmet});
  const auto failures = machine.events_of(EventKind::test_failed);
  if (!failures.empty() && worst() <= State::problem && (machine.source != Source::text || error)) {
    const Evidence& said = failures.front()->evidence;
    rows.insert(rows.begin(),
                {.subject = said.line ? SubjectKind::node : SubjectKind::group,
                 .state = has(machine.observed, Symptom::hang) ? State::hang : State::problem,
                 .reason = said.text});
  }
  return error ? error : first_error(report);
}

std::string what_passed(const Machine& machine) {
  const std::size_t in_scope = machine.gpus_in_scope().size();
  std::string text =
      count_of(in_scope, "GPU") +
      (in_scope < machine.gpus.size() ? fmt::format(" of {}", machine.gpus.size()) : "");
  const auto add = [&](std::size_t count, const char* noun, const char* how) {
    text += count > 0 ? ", " + count_of(count, noun) + how : "";
  };
  add(machine.count_pairs(PairVerdict::verified), "pair", " verified");
  add(machine.count_pairs(PairVerdict::unavailable), "pair", " without P2P");
  if (machine.pairs.empty()) text += ", no pairs";
  add(static_cast<std::size_t>(
          std::ranges::count(machine.nic_paths, PairVerdict::verified, &NicPath::verdict)),
      "NIC path", " verified");
  return text;
}

// Without advice, for which a line has no room.
std::string detail_of(const Report& report, const Rows& rows) {
  const SummaryRow& lead = rows.front();
  std::string reason = lead.reason.substr(0, advice_for(lead.code).empty()
                                                 ? std::string::npos
                                                 : lead.reason.find(advice_for(lead.code)));
  if (const Finding* error = first_error(report);
      error && lead.test.empty() && lead.state == State::problem &&
      !has(report.shortfalls, reason) &&
      std::ranges::count(report.findings, reason, &Finding::summary) > 0)
    return lead.gpus.empty() ? "" : gpu_list(lead.gpus);
  if (lead.subject == SubjectKind::node || (lead.subject == SubjectKind::group && lead.is_fault()))
    return reason;
  if (!lead.is_fault()) return (lead.nic.empty() ? "" : lead.label() + " ") + "untested: " + reason;
  if (lead.state == State::problem) return lead.label() + ": " + reason.substr(0, reason.find(';'));
  std::vector<int> gpus;
  std::vector<std::string> links;
  for (const SummaryRow& row : rows) {
    if (!row.is_fault() || row.state < std::min(lead.state, State::faulty)) continue;
    if (row.subject == SubjectKind::gpu) insert_sorted(gpus, row.gpus.front());
    if (row.subject == SubjectKind::pair || row.subject == SubjectKind::nic_path)
      add_once(links, row.label());
  }
  if (lead.subject == SubjectKind::gpu) return gpu_list(gpus);
  return links.size() <= 2
             ? join(links, ", ")
             : fmt::format("{}, {} and {} more", links[0], links[1], links.size() - 2);
}

State state_of_links(const Report& report) {
  const Machine& machine = report.machine;
  if (machine.source == Source::loopback) return State::unknown;
  State state = std::ranges::any_of(machine.pairs, &Pair::data_checked) && report.stale.empty()
                    ? State::ok
                    : State::unknown;
  for (const SummaryRow& row : report.summary.rows) {
    if (row.suspended || (row.subject == SubjectKind::node && row.test.empty() &&
                          !has(report.shortfalls, row.reason)))
      continue;
    const bool of_a_card = row.subject == SubjectKind::gpu || row.subject == SubjectKind::node;
    state = std::max(
        {state, State::unknown, of_a_card ? std::min(row.state, State::problem) : row.state});
  }
  return state;
}

}  // namespace

void summarize(Report& report) {
  const Machine& machine = report.machine;
  Rows rows = std::move(report.summary.rows);
  std::erase_if(rows, [](const SummaryRow& row) { return row.test.empty(); });
  const std::ptrdiff_t of_tests = std::ssize(rows);
  add_rows_of_parts(machine, rows);
  std::rotate(rows.begin(), rows.begin() + of_tests, rows.end());
  add_gaps_of_node(report, rows);
  const Finding* cause = add_faults_of_node(report, rows);
  for (SummaryRow& row : rows) add_protection(machine, row);
  // Of equally bad news, that of the pairs leads. Gaps stay in their order.
  std::ranges::stable_sort(rows, std::greater{}, [](const SummaryRow& row) {
    return std::tuple(!row.suspended, std::max(row.state, State::unknown),
                      row.state > State::problem && row.subject == SubjectKind::pair);
  });

  Summary& summary = report.summary = {.state = State::ok};
  for (const SummaryRow& row : rows)
    summary.state = row.suspended ? summary.state : std::max(summary.state, row.state);
  summary.detail = summary.state == State::ok ? what_passed(machine) : detail_of(report, rows);
  if (cause)
    std::tie(summary.cause, summary.confidence) = std::tie(cause->cause, cause->confidence);
  summary.partial = machine.gpus_in_scope().size() < machine.gpus.size() ||
                    (machine.nics_left_out && !machine.nics.empty()) ||
                    !machine.nics_chosen.empty();
  summary.rows = std::move(rows);
  summary.links = state_of_links(report);
  add_usable_gpus(report);
}

}  // namespace p2pdoctor::judge
