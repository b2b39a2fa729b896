// The answer that fits a screen.

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/time.hpp"
#include "render/formats.hpp"
#include "render/measurements.hpp"
#include "render/sections.hpp"
#include "render/summary.hpp"

namespace p2pdoctor::render {
namespace {

using Lines = std::vector<std::string>;

Lines first_of(Lines lines, std::size_t most) {
  if (const std::size_t all = lines.size(); all > most + 1) {
    lines.resize(most);
    lines.push_back(fmt::format("and {} more", all - most));
  }
  return lines;
}

// "8 x Tesla K20m; driver 352.39"
std::string machine_line(const Machine& machine) {
  std::map<std::string, int> counts;
  for (const Gpu& gpu : machine.gpus) ++counts[gpu_name(gpu)];
  Lines parts;
  for (const auto& [name, count] : counts)
    parts.push_back(count > 1 ? fmt::format("{} x {}", count, name) : name);
  if (std::string system = system_line(machine); !system.empty())
    parts.push_back(std::move(system));
  return join(parts, "; ");
}

void write_causes(Terminal& out, const Report& report) {
  Lines others;
  int shown = 0;
  for (const Finding& finding : report.findings) {
    const bool leads = &finding == &report.findings.front();
    const bool is_sure =
        finding.severity != Severity::info && finding.confidence != Confidence::possible;
    if (!leads && (!is_sure || shown == 2)) {
      if (finding.severity != Severity::info) add_once(others, finding.cause);
      continue;
    }
    ++shown;
    out.paragraph(finding_label(finding) + ": ",
                  fmt::format("{} [{}]", finding.summary, finding_tag(finding)),
                  tone_of(finding.severity));
    // The lines on pairs and GPUs give the evidence of a live check that names them.
    if (!leads || finding.evidence.empty() ||
        finding.evidence.front().source == "the running job" ||
        (report.machine.source != Source::text && !(finding.gpus.empty() && finding.pairs.empty())))
      continue;
    if (const Evidence& said = finding.evidence.front();
        !report.machine.failure() || said.text != report.machine.failure()->text)
      out.paragraph("  + ", fmt::format("{}  ({})", said.text, where_from(said)), Tone::faint);
  }
  if (!others.empty()) out.paragraph("Also consider: ", join(others, ", "), Tone::faint);
}

void write_subjects(Terminal& out, const Report& report) {
  const Machine& machine = report.machine;
  Lines lines = row_lines(report, {SubjectKind::gpu});
  for (const Lines& more : {pair_lines(report), nic_lines(report)})
    lines.insert(lines.end(), more.begin(), more.end());
  // The causes have just been told.
  std::erase_if(lines, [&](const std::string& line) {
    return !report.findings.empty() && line.ends_with(report.findings.front().summary);
  });
  if (report.verdict() == Verdict::ok && machine.gpus.size() <= 16) write_pair_matrix(out, machine);
  out.gap();
  for (const std::string& line : first_of(lines, 3)) out.paragraph("  ", line);
  for (const std::string& line : first_of(past_faults(report), 1))
    out.paragraph("  ", line, Tone::faint);
  if (report.verdict() == Verdict::ok) {
    for (const std::string& line : collective_lines(machine)) out.paragraph("  ", line);
    if (const std::string line = slowest_links(machine); !line.empty()) out.paragraph("", line);
    if (machine.source == Source::live && !machine.nics.empty())
      out.paragraph("", nic_title(machine) + ".", Tone::faint);
  }
  if (const std::string line = stress_line(machine); !line.empty()) out.paragraph("", line);
}

// A script of several lines is left to `fix`. Returns whether there was one.
bool write_step(Terminal& out, const std::string& lead, const remedy::Step& step) {
  out.paragraph(lead, step.brief.empty() ? step.action : step.brief);
  const bool is_long = !step.boot_options.empty() ||
                       (!step.commands.empty() && contains(step.commands.front(), "\n"));
  if (!step.commands.empty() && !is_long)
    out.line(std::string(lead.size() + 2, ' ') + step.commands.front(), Tone::bold);
  return is_long;
}

void write_advice(Terminal& out, const Report& report, const remedy::Plan& plan) {
  const bool pasted = report.machine.source == Source::text;
  out.gap();
  for (std::size_t i = 0; i < plan.now.size(); ++i) {
    if (i == 0 ||
        (!report.summary.group.empty() && contains(plan.now[i].action, "every pair works")))
      write_step(out, i == 0 ? "Work now: " : "          ", plan.now[i]);
  }
  if (plan.steps.empty()) return;
  out.gap();
  out.line(plan.for_administrator ? "Repair, by the administrator:" : "Repair:", Tone::bold);
  // What follows a first test of a text is guesswork.
  const std::size_t most =
      pasted && plan.steps.front().aim == Aim::test && plan.steps.front().cause.empty() ? 1 : 2;
  bool needs_fix = plan.steps.size() > 2 && most > 1;
  for (std::size_t i = 0; i < std::min(plan.steps.size(), most); ++i) {
    const remedy::Step& step = plan.steps[i];
    const remedy::Step& first = plan.steps.front();
    if (i > 0 && step.cause == first.cause && step.aim == first.aim && step.brief == first.brief &&
        step.commands == first.commands)
      continue;
    needs_fix |= write_step(out, fmt::format("  {}. ", i + 1), step);
    if (i > 0 || step.undo.starts_with("Nothing")) continue;
    const bool is_one_command =
        !step.undo_commands.empty() && !contains(step.undo_commands.front(), "\n");
    out.paragraph(
        "     ",
        "Cost: " + step.cost + (is_one_command ? " Undo: " + step.undo_commands.front() : ""),
        Tone::faint);
  }
  if (needs_fix)
    out.line(fmt::format("  The commands, and how to undo them: {}",
                         pasted ? "p2pdoctor fix --from FILE" : "sudo p2pdoctor fix"));
}

// The one thing to type where a safety hold left something untested.
void write_way_to_test(Terminal& out, const Report& report) {
  Lines holds;
  for (const SummaryRow& row : report.summary.rows) {
    if (row.code == Why::risky || row.code == Why::marked)
      add_once(holds, std::string(name_of(*row.code)));
  }
  if (holds.empty()) return;
  out.gap();
  out.line("To test what was skipped for safety, save your work, and run:");
  out.line("  sudo p2pdoctor check --force=" + join(holds, ","), Tone::bold);
}

// The lines on its ranks come before the cause, and the advice after it.
void write_running_job(Terminal& out, const Report& report) {
  const auto is_on_ranks = [](const std::string& remark) {
    return remark.starts_with("rank") || remark.starts_with("process");
  };
  for (const std::string& remark : report.remarks) {
    if (is_on_ranks(remark)) out.paragraph("  ", remark);
  }
  if (report.machine.failure()) out.paragraph("First failure: ", first_failure(report.machine));
  out.gap();
  write_causes(out, report);
  out.gap();
  for (const std::string& remark : report.remarks) {
    if (!is_on_ranks(remark)) out.paragraph("", remark);
  }
  if (!report.findings.empty() && report.verdict() == Verdict::problem)
    out.line("What to do about it: p2pdoctor causes " + report.findings.front().cause);
  for (const std::string& note : report.machine.notes) out.paragraph("", note, Tone::faint);
}

}  // namespace

std::string as_brief(const Report& report, bool stored, bool colour) {
  const Machine& machine = report.machine;
  Terminal out(colour);
  out.paragraph("", headline(report), tone_of(report.verdict()));
  if (const Stall* stall = machine.stall();
      stall && (stall->kind > StallKind::unknown || machine.source == Source::text)) {
    write_running_job(out, report);
    return out.text();
  }
  for (const std::string& shortfall : first_of(report.shortfalls, 4))
    out.paragraph("", shortfall, Tone::bad);
  if (const std::string line = machine_line(machine); !line.empty())
    out.paragraph("", line, Tone::faint);
  if (const auto checked = seconds_of(machine.time); stored && checked)
    out.line(fmt::format("Last checked {} ago, at {}.",
                         duration_text(std::max(seconds_now() - *checked, 0.0)), machine.time),
             Tone::faint);
  if (machine.failure()) out.paragraph("First failure: ", first_failure(machine));
  out.gap();
  write_causes(out, report);
  write_subjects(out, report);
  out.gap();
  for (const std::string& remark : first_of(report.remarks, 2)) out.paragraph("", remark);
  const bool is_optional = report.verdict() != Verdict::problem && !machine.failure();
  const remedy::Plan plan = is_optional ? remedy::Plan() : remedy::plan_for(report);
  write_advice(out, report, plan);
  if (report.verdict() != Verdict::problem) write_way_to_test(out, report);
  const bool retests = !plan.steps.empty() && !plan.steps.front().commands.empty() &&
                       plan.steps.front().commands.front().ends_with(retest_command(machine));
  for (const std::string& command : first_of(clearing_commands(report), 3)) {
    if (retests && command.starts_with("p2pdoctor check ") && !contains(command, " --nccl"))
      continue;
    out.line(command.starts_with("and ") ? "  " + command : "After a repair, run: " + command);
  }
  if (report.verdict() != Verdict::ok && !report.next.empty() &&
      (machine.source == Source::text || !machine.observed.empty())) {
    out.gap();
    out.line(next_title, Tone::bold);
    const std::size_t most = report.recognised.empty()
                                 ? report.next.size()
                                 : std::min<std::size_t>(report.next.size(), 2);
    for (std::size_t i = 0; i < most; ++i) out.line("  " + report.next[i]);
  }
  out.gap();
  for (const std::string& note : first_of(machine.notes, 3)) out.paragraph("", note, Tone::faint);
  out.line(machine.source == Source::live ? "Details: p2pdoctor status --verbose"
                                          : "Details: add --verbose",
           Tone::faint);
  return out.text();
}

}  // namespace p2pdoctor::render
