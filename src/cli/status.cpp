#include "render/status.hpp"

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/state.hpp"
#include "collect/collect.hpp"
#include "diagnose/condition.hpp"
#include "diagnose/diagnose.hpp"
#include "model/error.hpp"
#include "model/time.hpp"
#include "probe/gates.hpp"
#include "store/expiry.hpp"

namespace p2pdoctor::cli {
namespace {

// A check that froze the machine stored nothing, and only the journal knows of it.
void add_freezes(Report& report, const Machine& now) {
  for (const auto& folder : state_folders()) {
    const probe::Journal journal(folder / "journal", now.system.boot_id.value_or(""), 0, false);
    if (journal.freezes().empty()) continue;
    if (report.machine.gpus_seen_by_cuda() > 0) {
      probe::report_freezes(report.machine, journal);
      diagnose::conclude(report);
      continue;
    }
    // The journal's UUIDs cannot be placed without asking the driver.
    report = {.verdict = Verdict::problem, .symptoms = {Symptom::hang}, .machine = now};
    report.machine.time.clear();
    report.machine.observed = report.symptoms;
    report.machine.record({.kind = EventKind::test_failed,
                           .evidence = {"journal", {}, "the machine went down during a probe"}});
  }
}

Report standing_verdict(std::optional<double> max_age) {
  const Machine now = collect::inspect_briefly(collect::Root::from_environment());
  Report report = stored_verdict().value_or(Report{});
  add_freezes(report, now);
  if (report.machine.gpus.empty() && report.verdict != Verdict::problem) {
    report = {.stale = "no verdict is stored", .machine = now};
    report.machine.time.clear();
  } else {
    store::expire(report, now, max_age);
  }
  report.machine.host = now.host;  // a container may have stored it under a name of its own
  return report;
}

int run_status(std::optional<double> max_age, const Output& output) {
  const Report report = standing_verdict(max_age);
  if (output.format == "text") {
    output.write(render::status_as_text(output.as_shown(report), output.colour()));
  } else if (output.format == "line" || output.format == "prometheus") {
    const Report shown = output.as_shown(report);
    const Condition condition = diagnose::condition_of(shown);
    output.write(output.format == "line" ? render::as_line(condition)
                                         : render::as_metrics(shown, condition));
  } else {
    return output.deliver(report);
  }
  return exit_code_for(report.verdict);
}

}  // namespace

Action add_status(CLI::App& command) {
  const auto max_age = std::make_shared<std::optional<double>>();
  const auto output = std::make_shared<Output>();
  const auto set_max_age = [max_age](const std::string& text) {
    *max_age = duration_of(text);
    if (!*max_age)
      throw InputError("--max-age: '" + text + "' is not an age such as 90, 15m, 12h or 7d");
  };
  command
      .add_option_function<std::string>("--max-age", set_max_age,
                                        "Older passes have expired: seconds, or 15m, 12h, 7d")
      ->type_name("AGE");
  output->add_options(command, {"text", "line", "prometheus", "json", "markdown", "html"});
  return [=] { return run_status(*max_age, *output); };
}

}  // namespace p2pdoctor::cli
