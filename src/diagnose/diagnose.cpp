#include "diagnose/diagnose.hpp"

#include <algorithm>

#include "diagnose/cause.hpp"
#include "diagnose/compare/baseline.hpp"
#include "diagnose/compare/requirements.hpp"
#include "diagnose/remarks.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::diagnose {
namespace {

bool is_error(const Draft& draft) { return draft.finding().severity == Severity::error; }

std::deque<Draft> drafts_for(const Machine& run, const Machine& latest,
                             std::vector<Blame> blames = {}) {
  blames.insert(blames.end(), run.blames.begin(), run.blames.end());
  const Case facts(run, latest);
  std::deque<Draft> drafts;
  for (const Cause& cause : catalogue()) {
    Findings findings(cause, facts, drafts);
    if (cause.detect) cause.detect(facts, findings);
    for (const Blame& blame : blames) {
      if (blame.cause == cause.id) findings.of_blame(blame);
    }
  }
  for (Draft& draft : drafts) {
    if (run.job) draft.weigh_against(*run.job);
  }
  // Once something names the cause, the usual suspects are only noise.
  if (std::ranges::any_of(drafts, [](const Draft& draft) {
        return is_error(draft) && draft.weight() >= weight::direct;
      })) {
    std::erase_if(drafts, [](const Draft& draft) {
      const bool guess =
          draft.finding().confidence == Confidence::possible && draft.weight() < weight::fitting;
      return guess && (is_error(draft) || (draft.finding().severity == Severity::warning &&
                                           draft.weight() > weight::remote + 5));
    });
  }
  return drafts;
}

// Says whose a fault of the machine is: its host's, and that of the ranks there that met it.
void place_in_job(Draft& draft, const Machine& host, const Job& job) {
  const Finding& finding = draft.finding();
  const auto is_quoted = [&](const Event& event) {
    return event.kind != EventKind::test_failed &&
           std::ranges::any_of(finding.evidence, [&](const Evidence& quote) {
             return quote.line && quote.line == event.evidence.line &&
                    quote.source == event.evidence.source;
           });
  };
  if (!finding.ranks.empty() || std::ranges::none_of(host.events, is_quoted)) return;
  draft.blaming_host(host.source == Source::text ? host.host : "");
  const LogMatch* met = job.sign(MatchKind::logged_event);
  const auto listed = std::ranges::find(job.hosts, host.host, &JobHost::name);
  std::vector<int> ranks = met && is_error(draft) ? met->ranks : std::vector<int>{};
  if (listed != job.hosts.end())
    std::erase_if(ranks, [&](int rank) { return !has(listed->ranks, rank); });
  draft.blaming_ranks(ranks);
}

std::deque<Draft> drafts_for_all_hosts(const Report& report) {
  const Machine& machine = report.machine;
  std::deque<Draft> drafts = drafts_for(machine, machine, blames_in(report.summary.rows));
  for (Draft& draft : drafts) {
    if (machine.job) place_in_job(draft, machine, *machine.job);
  }
  for (const Machine& host : report.other_hosts) {
    for (Draft& draft : drafts_for(host, host)) {
      if (machine.job) place_in_job(draft, host, *machine.job);
      draft.blaming_host(host.host).detach_from_gpus();
      drafts.push_back(std::move(draft));
    }
  }
  return drafts;
}

// Where all is guesswork, the first thing to do is the test that ends it.
void lead_with_the_test(std::deque<Draft>& drafts, Report& report) {
  if (report.machine.source != Source::text || drafts.empty() || !is_error(drafts.front()) ||
      drafts.front().finding().confidence != Confidence::possible ||
      !Case(report.machine, report.machine).may_guess())
    return;
  drafts.front().lead_with(
      {"Before you change anything, run `sudo p2pdoctor check`. If P2P is verified, no link "
       "between GPUs is the cause. For a job that uses NCCL, NCCL_P2P_DISABLE=1 tells the same; "
       "other programs ignore it.",
       "A few seconds.", "Nothing to undo.", Aim::test});
  report.next.insert(report.next.begin(), command::check);
}

std::deque<Draft> ranked_drafts(const Report& report) {
  std::deque<Draft> drafts = drafts_for_all_hosts(report);
  for (auto run = report.earlier_runs.rbegin(); run != report.earlier_runs.rend(); ++run) {
    for (Draft& draft : drafts_for(*run, report.machine)) {
      const auto covers = [&](const Draft& later) {
        return later.finding().cause == draft.finding().cause &&
               later.finding().severity >= draft.finding().severity;
      };
      if (std::ranges::any_of(drafts, covers)) continue;
      draft.renumber_for(report.machine);
      drafts.push_back(std::move(draft));
    }
  }
  // A GPU with bad memory cannot allocate either.
  if (std::ranges::any_of(drafts, [](const Draft& draft) {
        return is_error(draft) && draft.finding().cause == "ecc-uncorrectable";
      }))
    std::erase_if(drafts,
                  [](const Draft& draft) { return draft.finding().cause == "out-of-memory"; });
  std::ranges::stable_sort(drafts, std::greater{}, [](const Draft& draft) {
    return std::pair(is_error(draft), draft.weight());
  });
  return drafts;
}

void remark_on_ties(const std::deque<Draft>& drafts, Report& report) {
  if (drafts.empty() || !is_error(drafts.front()) || drafts.front().weight() >= weight::direct)
    return;
  std::vector<std::string> rivals;
  for (const Draft& draft : drafts) {
    if (is_error(draft) && draft.finding().confidence >= drafts.front().finding().confidence)
      add_once(rivals, draft.finding().cause);
  }
  if (rivals.size() > 1) {
    report.remarks.push_back("The evidence cannot separate these causes: " + join(rivals, ", ") +
                             ".");
  }
}

}  // namespace

void diagnose(Report& report) {
  pci::trace_paths(report.machine);
  set_limits(report.machine);
  set_collective_limits(report.machine);
  report.symptoms = symptoms_of(report.machine);
  // A path to a NIC shows its symptom without making any pair a suspect.
  for (const NicPath& path : report.machine.nic_paths) {
    if (path.faulty()) add_once(report.symptoms, symptom_of(path.verdict).value());
  }
  for (Machine& run : report.earlier_runs) {
    pci::trace_paths(run);
    set_limits(run);
    for (const Symptom symptom : symptoms_of(run)) add_once(report.symptoms, symptom);
  }
  std::ranges::sort(report.symptoms);

  std::vector<Finding> foreign = std::exchange(report.findings, {});
  std::erase_if(foreign, [](const Finding& finding) {
    return std::ranges::find(catalogue(), finding.cause, &Cause::id) != catalogue().end();
  });
  report.remarks = remarks_on(report.machine);
  std::ranges::move(remarks_on_baseline(report.machine), std::back_inserter(report.remarks));
  report.next.clear();
  report.changes.clear();
  const bool nothing_to_go_on = report.machine.source == Source::text && report.recognised.empty();
  if (nothing_to_go_on)
    report.next = {"nvidia-smi", command::topology,   command::claims,
                   command::acs, command::kernel_log, command::iommu_types};
  std::deque<Draft> drafts = ranked_drafts(report);
  if (!nothing_to_go_on) lead_with_the_test(drafts, report);
  for (const Draft& draft : drafts) {
    Finding& finding = report.findings.emplace_back(draft.finding());
    fit_fixes(report.machine, finding);
    // With only a symptom to go on, the usual suspects are still worth naming.
    if (nothing_to_go_on) finding.severity = std::min(finding.severity, Severity::warning);
    if (draft.finding().confidence == Confidence::confirmed) continue;
    for (const std::string& command : draft.next()) {
      const bool can_try = std::ranges::count(finding.fixes, Aim::test, &Fix::aim) > 0;
      if (can_try || command != command::try_acs) add_once(report.next, command);
    }
  }
  // A later release knew these causes. Its rules cannot be run again, so its findings stay.
  for (const Finding& finding : foreign) {
    const bool grave = finding.severity == Severity::error;
    report.findings.insert(grave ? report.findings.begin() : report.findings.end(), finding);
  }
  remark_on_ties(drafts, report);
  say_what_next(report);
  report.shortfalls = shortfalls_of(report.machine);
}

}  // namespace p2pdoctor::diagnose
