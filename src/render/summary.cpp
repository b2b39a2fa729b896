#include "render/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "render/hosts.hpp"
#include "render/sections.hpp"

namespace p2pdoctor::render {
namespace {

std::string tally_of_pairs(const Machine& machine) {
  const auto working = std::ranges::count_if(machine.pairs, &Pair::data_checked);
  std::vector<std::string> rest;
  for (const auto verdict : {PairVerdict::hang, PairVerdict::corrupt, PairVerdict::error,
                             PairVerdict::slow, PairVerdict::untested, PairVerdict::unavailable}) {
    if (const auto count = machine.count_pairs(verdict); count > 0)
      rest.push_back(fmt::format("{} {}", count, name_of(verdict)));
  }
  return fmt::format("{} of {} have working P2P{}.", working,
                     count_of(machine.pairs.size(), "pair"),
                     rest.empty() ? "" : " (" + join(rest, ", ") + ")");
}

std::string problem_line(const Report& report) {
  const std::string when = report.earlier_runs.empty() ? "" : " in at least one of the runs shown";
  if (has(report.symptoms, Symptom::corrupt))
    return "There is a PROBLEM: data arrives wrong" + when + ".";
  if (has(report.symptoms, Symptom::hang))
    return "There is a PROBLEM: transfers appear to hang" + when + ".";
  return "There is a PROBLEM" + when + ".";
}

// A job's failure is the news, unless a test has pinned something on a pair or a GPU.
std::string job_line(const Report& report) {
  const Finding* lead = report.findings.empty() ? nullptr : &report.findings.front();
  const std::string what = has(report.symptoms, Symptom::corrupt)
                               ? "A job FAILED: data arrives wrong."
                           : has(report.symptoms, Symptom::hang) ? "A job FAILED: it hangs."
                           : report.symptoms.empty()             ? "A test FAILED."
                                                                 : "A job FAILED.";
  if (!lead || (lead->severity != Severity::error && lead->confidence == Confidence::possible))
    return what + " The text does not say why.";
  if (lead->confidence == Confidence::possible) return what + " The cause is not certain.";
  const std::string whose = culprits(*lead);
  return fmt::format("{} The {} is {}{}.", what,
                     lead->confidence == Confidence::confirmed ? "cause" : "likely cause",
                     lead->cause, whose.empty() ? "" : " (" + whose + ")");
}

std::string text_is_clean(const Report& report) {
  const bool warns = std::ranges::any_of(report.findings, [](const Finding& finding) {
    return finding.severity == Severity::warning;
  });
  return warns
             ? "No failure shows in this text, but see the warnings below. It proves no pair good."
             : "No problem shows in this text. It proves no pair good.";
}

std::string without_pairs(const Report& report, bool after_opening) {
  const Machine& machine = report.machine;
  const auto scope = machine.gpus_in_scope();
  if (report.verdict() == Verdict::problem) return problem_line(report);
  if (machine.source == Source::text && report.recognised.empty()) {
    return "Could not tell: nothing was recognised. Paste what a failing program printed, or the "
           "output of the commands below.";
  }
  if (machine.source == Source::text)
    return report.verdict() == Verdict::ok ? text_is_clean(report) : "Could not tell.";
  if (scope.empty()) return "Could not tell: no NVIDIA GPU was found.";
  const Gpu& gpu = machine.gpu(scope.front());
  const std::string opening =
      report.verdict() == Verdict::unknown && !after_opening ? "Could not tell. " : "";
  if (gpu.verdict == GpuVerdict::ok)
    return opening + "One GPU, and it is healthy. P2P needs two, so there are no pairs to test.";
  return (scope.size() > 1 ? opening + "No GPU was tested: " : "One GPU, not tested: ") +
         gpu.reason + ".";
}

bool has_row(const Report& report, SubjectKind subject) {
  return std::ranges::any_of(report.summary.rows, [&](const SummaryRow& row) {
    return row.subject == subject && !row.suspended;
  });
}

// The worst failure or slowness that a test has pinned on something.
const SummaryRow* worst_of_tests(const Report& report) {
  const auto found = std::ranges::find_if(report.summary.rows, [](const SummaryRow& row) {
    return row.is_fault() && (row.subject != SubjectKind::node || is_network_test(row.test)) &&
           row.state != State::problem;
  });
  return found == report.summary.rows.end() ? nullptr : &*found;
}

std::string headline_of_gpus(const Report& report, bool after_opening) {
  const Machine& machine = report.machine;
  if (report.verdict() == Verdict::unknown && !report.stale.empty())
    return "Could not tell (" + report.stale + "). Run p2pdoctor check.";
  const SummaryRow* worst = worst_of_tests(report);
  if (machine.failure() && !worst)
    return job_line(report) + (machine.source == Source::live && !machine.pairs.empty()
                                   ? " Tested now, " + tally_of_pairs(machine)
                                   : "");
  const std::vector<int> faulty = machine.faulty_gpus();
  const std::string sick =
      faulty.empty() ? ""
                     : gpu_list(faulty) + (faulty.size() == 1 ? " is FAULTY." : " are FAULTY.");
  if (machine.pairs.empty()) return sick.empty() ? without_pairs(report, after_opening) : sick;
  const bool broken = std::ranges::any_of(report.summary.rows, [](const SummaryRow& row) {
    return row.is_fault() && row.subject == SubjectKind::pair && row.state >= State::error;
  });
  if (machine.source == Source::loopback) {
    return fmt::format("Loopback on one GPU: {} of {} passed{}. No link between GPUs was tested.",
                       machine.count_pairs(PairVerdict::verified),
                       count_of(machine.pairs.size(), "stand-in pair"),
                       broken ? ", and some FAILED" : "");
  }
  const bool none_tested = machine.count_pairs(PairVerdict::untested) == machine.pairs.size();
  const std::string tally = machine.source == Source::text && none_tested
                                ? "The text holds no test that checks data."
                                : tally_of_pairs(machine);
  if (broken) return "Peer-to-peer is BROKEN: " + tally;
  if (!sick.empty()) return sick + " " + tally;
  if (worst && worst->state == State::slow) return "Peer-to-peer is SLOW: " + tally;
  if (worst && is_nccl_test(worst->test)) return "NCCL FAILS on this machine. Without it, " + tally;
  if (worst && worst->test == multicast_test) return "Multicast FAILS. Without it, " + tally;
  if (worst) return "A transfer among several GPUs FAILED. Alone, " + tally;
  if (report.verdict() == Verdict::problem) return problem_line(report) + " " + tally;
  const auto is_skipped_for_safety = [](const Pair& pair) {
    return pair.code == Why::risky || pair.code == Why::marked;
  };
  if (report.verdict() == Verdict::unknown &&
      std::ranges::any_of(machine.pairs, is_skipped_for_safety))
    return fmt::format("Not tested: {} could freeze this machine. {} of {} verified.",
                       count_of(static_cast<std::size_t>(
                                    std::ranges::count_if(machine.pairs, is_skipped_for_safety)),
                                "pair"),
                       machine.count_pairs(PairVerdict::verified), machine.pairs.size());
  if (report.verdict() == Verdict::unknown)
    return (after_opening ? "" : "Could not tell. ") + tally;
  if (machine.count_pairs(PairVerdict::unavailable) == machine.pairs.size())
    return "No P2P is offered, and nothing is broken: " + tally;
  const bool works =
      machine.count_pairs(PairVerdict::verified) > 0 && !has_row(report, SubjectKind::nic_path);
  return (works ? "Peer-to-peer works: " : "No problem found. ") + tally;
}

}  // namespace

std::string short_list(const std::vector<std::string>& labels) {
  constexpr std::size_t most = 6;
  if (labels.size() <= most) return join(labels, ", ");
  return fmt::format("{} and {} more", fmt::join(labels.begin(), labels.begin() + most - 1, ", "),
                     labels.size() - most + 1);
}

std::string headline(const Report& report, bool after_opening) {
  const Machine& machine = report.machine;
  if (machine.network) return network_headline(report);
  if (const Stall* stall = machine.stall();
      stall && (stall->kind > StallKind::unknown || machine.source == Source::text))
    return stall->headline();
  if (const SummaryRow* worst = worst_of_tests(report); worst && is_network_test(worst->test))
    return fmt::format("The network is {} on this host.{}",
                       worst->state == State::slow ? "SLOW" : "BROKEN",
                       machine.pairs.empty() ? "" : " Inside it, " + tally_of_pairs(machine));
  const std::string nics = tally_of_nic_paths(machine);
  if (const SummaryRow* worst = worst_of_tests(report);
      worst && worst->subject == SubjectKind::nic_path) {
    const bool has_pairs = machine.source == Source::live && !machine.pairs.empty();
    return fmt::format("GPUDirect RDMA is {}: {}{}",
                       worst->state == State::slow ? "SLOW" : "BROKEN", nics,
                       has_pairs ? " Between GPUs, " + tally_of_pairs(machine) : "");
  }
  std::string gpus = headline_of_gpus(report, after_opening);
  if (nics.empty() || (report.verdict() == Verdict::unknown && !report.stale.empty())) return gpus;
  return gpus + " " + nics;
}

void Descriptions::add(const std::string& label, const std::string& description) {
  auto group =
      std::ranges::find(groups_, description, [](const auto& entry) { return entry.first; });
  if (group == groups_.end()) group = groups_.insert(group, {description, {}});
  add_once(group->second, label);
}

std::vector<std::string> Descriptions::lines() const {
  std::vector<std::string> all;
  all.reserve(groups_.size());
  for (const auto& [description, labels] : groups_)
    all.push_back(fmt::format("{}: {}", short_list(labels), description));
  return all;
}

std::string unified_memory(const Machine& machine) {
  std::vector<std::string> failed;
  std::size_t passed = 0;
  for (const Pair& pair : machine.pairs) {
    const ProbeResult* probe = pair.probe(Probe::managed);
    if (probe && probe->failed()) failed.push_back(pair.label());
    if (probe && probe->passed()) ++passed;
  }
  if (!failed.empty()) return "Unified memory is BROKEN on " + short_list(failed) + ".";
  if (passed == 0)
    return machine.source == Source::text || machine.pairs.empty()
               ? ""
               : "Unified memory was not tested.";
  if (passed == machine.pairs.size()) return "Unified memory works on every pair.";
  return fmt::format("Unified memory works on the {} where it was tested.",
                     count_of(passed, "pair"));
}

std::vector<std::string> row_lines(const Report& report, const std::vector<SubjectKind>& subjects) {
  const Machine& machine = report.machine;
  Descriptions descriptions;
  std::set<std::pair<std::string, std::string>> told;
  for (const SummaryRow& row : report.summary.rows) {
    // The way to other hosts is listed with the NICs.
    const SubjectKind subject =
        row.nic.ends_with(other_hosts().id) ? SubjectKind::nic : row.subject;
    const bool of_node = subject == SubjectKind::node;
    const bool goes_unsaid = row.state == State::unproven &&
                             (machine.source == Source::text || row.subject == SubjectKind::pair);
    if (row.suspended || !has(subjects, subject) || (of_node && row.test.empty()) || goes_unsaid)
      continue;
    // A broken link fails many probes. The worst speaks for those that one command clears.
    if (row.is_fault() && row.subject != SubjectKind::group &&
        !told.emplace(row.label(), row.clear).second)
      continue;
    const Pair* pair =
        row.subject == SubjectKind::pair ? machine.pair(row.gpus[0], row.gpus[1]) : nullptr;
    std::string text = what_failed(row);
    if (pair && pair->control && row.state >= State::error)
      text += pair->control->passed() ? "; through the host the copy is correct"
                                      : "; the " + pair->control->description();
    if (row.is_fault() && !row.time.empty() && row.time != machine.time)
      text += "; found " + row.time;
    const std::string_view word =
        row.is_fault() ? name_of(row.state) : name_of(pair ? pair->verdict : PairVerdict::untested);
    if (of_node || row.subject == SubjectKind::group) {
      descriptions.add(row.is_fault() ? "Failed" : "Not proved", text);
    } else {
      descriptions.add(row.label(), fmt::format("{}, {}", word, text));
    }
  }
  return descriptions.lines();
}

std::vector<std::string> pair_lines(const Report& report) {
  return row_lines(report, {SubjectKind::pair, SubjectKind::group, SubjectKind::node});
}

std::vector<std::string> clearing_commands(const Report& report) {
  std::map<std::string, std::vector<std::string>> labels;
  for (const SummaryRow& row : report.summary.rows) {
    if (row.is_fault() && !row.clear.empty())
      add_once(labels[row.clear], row.label() + (row.intermittent ? " after a restart" : ""));
  }
  std::vector<std::string> lines;
  lines.reserve(labels.size());
  for (const auto& [command, subjects] : labels)
    lines.push_back(printable(fmt::format("{}  # {}", command, short_list(subjects))));
  if (!report.shortfalls.empty())
    lines.emplace_back("p2pdoctor forget requirements  # only if they were a mistake");
  return lines;
}

std::vector<std::string> past_faults(const Report& report) {
  const Machine& machine = report.machine;
  std::map<std::pair<std::vector<int>, std::string>, std::vector<const PastFault*>> by_subject;
  for (const PastFault& fault : machine.history) {
    if (!fault.cleared_at.empty()) by_subject[{fault.gpus, fault.nic}].push_back(&fault);
  }
  Descriptions suspended;
  for (const SummaryRow& row : report.summary.rows) {
    if (!row.suspended) continue;
    suspended.add(row.gpus.empty() ? "A card that is gone" : row.label(),
                  "a fault is suspended, and counts again when its route is back" +
                      (row.gpus.empty() ? "; " + row.clear + " drops it" : ""));
  }
  std::vector<std::string> lines = suspended.lines();
  for (const auto& [subject, faults] : by_subject) {
    const auto& [gpus, nic] = subject;
    const PastFault& last = *faults.back();
    const bool is_pair = last.subject == SubjectKind::pair && gpus.size() == 2;
    lines.push_back(fmt::format(
        "{}: {}, the last at {} ({}), cleared {}",
        SummaryRow{is_pair ? SubjectKind::pair : SubjectKind::node, gpus, nic}.label(),
        count_of(faults.size(), "earlier fault"), last.time, last.reason, last.cleared_at));
  }
  constexpr std::size_t most = 6;
  if (const std::size_t all = lines.size(); all > most) {
    lines.resize(most - 1);
    lines.push_back(fmt::format("and {} more, which --json lists", all - lines.size()));
  }
  return lines;
}

std::string nic_paths_of(const Finding& finding) {
  std::vector<std::string> labels;
  labels.reserve(finding.nic_paths.size());
  for (const NicPathId& path : finding.nic_paths)
    labels.push_back(NicPath{path.gpu, path.nic}.label());
  return short_list(labels);
}

std::string culprits(const Finding& finding) {
  std::vector<std::string> parts;
  if (!finding.ranks.empty()) parts.push_back(rank_list(finding.ranks));
  if (!finding.hosts.empty())
    parts.push_back((parts.empty() ? "host " : "on ") + short_list(finding.hosts));
  return join(parts, " ");
}

std::string finding_tag(const Finding& finding) {
  std::vector<std::string> parts{finding.cause};
  const auto has_a_path = [&](int gpu) {
    return std::ranges::count(finding.nic_paths, gpu, &NicPathId::gpu) > 0;
  };
  if (!std::ranges::all_of(finding.gpus, has_a_path) ||
      (!finding.pairs.empty() && !finding.gpus.empty()))
    parts.push_back(gpu_list(finding.gpus));
  if (!finding.nic_paths.empty()) parts.push_back(nic_paths_of(finding));
  if (!culprits(finding).empty()) parts.push_back(culprits(finding));
  return join(parts, "; ");
}

std::string first_failure(const Machine& machine) {
  const Evidence* line = machine.failure();
  return line ? fmt::format("{}  ({})", line->text, where_from(*line)) : "";
}

std::string finding_label(const Finding& finding) {
  if (finding.severity == Severity::info) return "Note";
  if (finding.severity == Severity::warning)
    return finding.confidence == Confidence::possible ? "Risk" : "Warning";
  constexpr std::array labels{"Possible cause", "Likely cause", "Cause"};
  return labels.at(static_cast<std::size_t>(finding.confidence));
}

std::string where_from(const Evidence& evidence) {
  return evidence.line ? fmt::format("{}:{}", evidence.source, *evidence.line) : evidence.source;
}

std::string gpu_name(const Gpu& gpu) { return gpu.name.value_or("NVIDIA GPU"); }

std::string system_line(const Machine& machine) {
  std::vector<std::string> parts;
  if (!machine.host.empty()) parts.push_back(machine.host);
  const DriverInfo& driver = machine.driver;
  if (driver.version.known())
    parts.push_back("driver " + *driver.version +
                    (driver.flavour.known() ? " (" + *driver.flavour + ")" : ""));
  if (const int cuda = driver.cuda_version.value_or(0); cuda > 0)
    parts.push_back(fmt::format("CUDA {}.{}", cuda / 1000, cuda % 1000 / 10));
  if (machine.system.kernel.known()) parts.push_back("Linux " + *machine.system.kernel);
  if (machine.system.guest.is(true)) parts.emplace_back("in a virtual machine");
  if (machine.system.container.is(true)) parts.emplace_back("in a container");
  return join(parts, ", ");
}

}  // namespace p2pdoctor::render
