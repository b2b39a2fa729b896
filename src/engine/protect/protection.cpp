#include "engine/protect/protection.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "engine/inputs.hpp"
#include "engine/protect/coverage.hpp"
#include "engine/protect/view.hpp"
#include "engine/status/names.hpp"
#include "engine/status/status.hpp"
#include "engine/status/survey.hpp"

namespace p2pdoctor::engine {
namespace {

PairId lower_first(int a, int b) { return {std::min(a, b), std::max(a, b)}; }

void add_denied(const std::string& text, Protection& protection) {
  const auto pair = pair_meant(protection.report.machine, protection.numbering, text);
  if (!pair)
    throw InputError("--deny: '" + text +
                     "' is not two GPUs of this job; write A-B with the numbers that the program "
                     "sees, bus ids or UUIDs, or all");
  protection.hidden.insert(*pair);
}

void add_from_file(const std::string& file, Protection& protection) {
  const Report report = diagnose_files({file});
  const Machine& saved = report.machine;
  if ((saved.pairs.empty() && saved.nic_paths.empty()) || saved.source == Source::loopback)
    throw InputError(file + " says nothing about pairs of GPUs");
  if (protection.report.machine.gpus.empty())
    protection.report.machine = saved;  // env may be run elsewhere
  const auto here = [&](int index) {
    const Gpu& gpu = saved.gpu(index);
    auto found = gpu_named(protection.report.machine, gpu.uuid.value_or(""));
    if (!found)
      found = gpu_named(protection.report.machine,
                        gpu.bus_id ? gpu.bus_id->text() : std::to_string(index));
    if (!found)
      throw InputError("GPU " + std::to_string(index) + " of " + file + " is not in this machine");
    return *found;
  };
  for (const PairId& id : remedy::pairs_to_hide(report.summary, true))
    protection.hidden.insert(lower_first(here(id.from), here(id.to)));
  for (const SummaryRow& row : report.summary.rows)
    protection.report.summary.rows.push_back({.workaround = row.workaround});
  for (const NicPath& path : saved.nic_paths) {
    if (!protection.report.machine.nic(path.nic)) continue;
    const int gpu = here(path.gpu);
    (protection.report.machine.ensure_nic_path({gpu, path.nic}) = path).gpu = gpu;
  }
  if (saved.source != Source::live) return;
  protection.caveats = remedy::caveats_of(report, protection.numbering);
  if (!report.summary.partial) return;
  protection.caveats.emplace_back(
      "The report is of a part of the machine: its other pairs are avoided, and its other NICs are "
      "NOT");
  std::set<PairId> covered;
  for (const Pair& pair : saved.pairs) covered.insert({here(pair.from), here(pair.to)});
  for (const Pair& pair : protection.report.machine.pairs) {
    if (!covered.contains({pair.from, pair.to}) && !pair.claimed.is(false))
      protection.hidden.insert(lower_first(pair.from, pair.to));
  }
}

Machine survey_all_gpus(const Platform& platform) {
  const AllGpusVisible all;
  return survey_machine(platform);
}

Protection as_told(const Platform& platform, const ProtectionOptions& options) {
  Protection protection{{.machine = survey_all_gpus(platform)}};
  protection.numbering = numbering_here(platform, protection.report.machine);
  if (!options.from.empty()) add_from_file(options.from, protection);
  for (const std::string& pair : options.deny) {
    protection.everything |= pair == "all";
    if (pair != "all") add_denied(pair, protection);
  }
  const auto count = static_cast<int>(protection.report.machine.gpus.size());
  for (int a = 0; protection.everything && a < std::max(count, 2); ++a) {
    for (int b = a + 1; b < std::max(count, 2); ++b) protection.hidden.insert({a, b});
  }
  return protection;
}

bool hung_in_last_check(const Report& report) {
  return !report.machine.events_of(EventKind::driver_hang).empty() ||
         std::ranges::any_of(report.summary.rows, [&](const SummaryRow& row) {
           return row.state == State::hang && row.code != Why::froze &&
                  row.time == report.machine.time;
         });
}

// The verdict for all GPUs, whichever of them this rank is shown, so that all ranks agree.
Report current_verdict(const Platform& platform, const CheckOptions& options,
                       Protection& protection) {
  const AllGpusVisible all;
  const Order started = microseconds_now();
  Check check(platform, options);
  const bool had_to_wait = !check.take_lock(probe::Seconds(0));
  if (!check.take_lock(probe::Seconds(1800)))
    throw std::runtime_error("another check is still running");
  Machine now = platform.read_sysfs();
  platform.read_log(now);
  StoredState state = recall(platform, now.system.boot_id.value_or(""));
  // Of ranks that start together, one checks. The others find its verdict, and share its fate.
  bool fresh = had_to_wait && state.snapshot && state.snapshot->saved >= started;
  Report report = status_from(std::move(state), now, std::nullopt);
  const bool covered = covers_this_job(platform, report);
  if (!covered || (!fresh && is_worth_another_check(platform, report.machine, options.force))) {
    platform.console.say(covered ? "pairs that were left untested are free now, so checking first"
                                 : "no valid verdict is stored, so checking first");
    report = check.run();
    fresh = true;
  }
  if (probe::Interruption::requested()) throw std::runtime_error("interrupted");
  protection.pin = pin_answer(platform, report.machine);
  protection.fresh_hang = fresh && hung_in_last_check(report);
  return report;
}

Protection from_verdict(const Platform& platform, const ProtectionOptions& options) {
  Protection protection;
  const Report report = current_verdict(platform, options.check, protection);
  protection.report = report;
  protection.hidden = remedy::pairs_to_hide(report.summary, true);
  protection.merely_busy = !protection.hidden.empty() &&
                           remedy::pairs_to_hide(report.summary, false).empty() &&
                           lacks_only_busy_pairs(report.machine);
  // Where the driver could not be asked, nothing is known to be safe.
  protection.everything = report.machine.gpus_seen_by_cuda() == 0;
  // The driver is asked for numbers only if there is something to say, and never after a hang.
  const bool silent = protection.hidden.empty() && remedy::caveats_of(report, {}).empty();
  if (!silent && !protection.fresh_hang && !protection.everything)
    protection.numbering = numbering_here(platform, report.machine);
  protection.caveats = remedy::caveats_of(report, protection.numbering);
  return protection;
}

}  // namespace

Protection choose_protection(const Platform& platform, const ProtectionOptions& options) {
  ::unsetenv("P2PDOCTOR_HIDE");
  Protection protection = options.deny.empty() && options.from.empty()
                              ? from_verdict(platform, options)
                              : as_told(platform, options);
  protection.report.machine.system.environment = platform.read_sysfs().system.environment;
  if (std::string legend = protection.numbering.legend(); !legend.empty())
    protection.caveats.push_back(std::move(legend));
  return protection;
}

}  // namespace p2pdoctor::engine
