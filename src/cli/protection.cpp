#include "cli/protection.hpp"

#include <algorithm>
#include <cstdlib>

#include "bench/session.hpp"
#include "cli/console.hpp"
#include "cli/inputs.hpp"
#include "cli/live_check.hpp"
#include "cli/state.hpp"
#include "cli/survey.hpp"
#include "collect/collect.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "store/expiry.hpp"
#include "store/verdicts.hpp"

namespace p2pdoctor::cli {
namespace {

std::optional<int> gpu_named(const Machine& machine, const std::string& name) {
  for (const Gpu& gpu : machine.gpus) {
    if (name == std::to_string(gpu.index) || gpu.uuid.is(name) ||
        (contains(name, ":") && gpu.bus_id == BusId::parse(name)))
      return gpu.index;
  }
  return std::nullopt;
}

// A UUID has dashes of its own, so each dash is tried as the one between the two.
PairId pair_named(const Machine& machine, const std::string& text) {
  for (auto dash = text.find('-'); dash != std::string::npos; dash = text.find('-', dash + 1)) {
    const auto a = gpu_named(machine, text.substr(0, dash));
    const auto b = gpu_named(machine, text.substr(dash + 1));
    if (a && b && a != b) return {std::min(*a, *b), std::max(*a, *b)};
  }
  throw InputError("--deny: '" + text +
                   "' is not two GPUs of this machine; write A-B with indices in PCI order, bus "
                   "ids or UUIDs, or all");
}

void add_from_file(const std::string& file, Protection& protection) {
  const Report report = diagnose_files({file});
  const Machine& saved = report.machine;
  if (saved.pairs.empty() || saved.source == Source::loopback)
    throw InputError(file + " says nothing about pairs of GPUs");
  if (protection.machine.gpus.empty()) protection.machine = saved;  // env may be run elsewhere
  const auto here = [&](int index) {
    const Gpu& gpu = saved.gpu(index);
    auto found = gpu_named(protection.machine, gpu.uuid.value_or(""));
    if (!found)
      found =
          gpu_named(protection.machine, gpu.bus_id ? gpu.bus_id->text() : std::to_string(index));
    if (!found)
      throw InputError("GPU " + std::to_string(index) + " of " + file + " is not in this machine");
    return *found;
  };
  for (const PairId& id : remedy::pairs_to_hide(saved, true))
    protection.hidden.insert(
        {std::min(here(id.from), here(id.to)), std::max(here(id.from), here(id.to))});
}

Protection as_told(const ProtectionOptions& options) {
  Protection protection{survey_machine(), {}};
  if (!options.from.empty()) add_from_file(options.from, protection);
  for (const std::string& pair : options.deny) {
    protection.everything |= pair == "all";
    if (pair != "all") protection.hidden.insert(pair_named(protection.machine, pair));
  }
  const auto count = static_cast<int>(protection.machine.gpus.size());
  for (int a = 0; protection.everything && a < std::max(count, 2); ++a) {
    for (int b = a + 1; b < std::max(count, 2); ++b) protection.hidden.insert({a, b});
  }
  return protection;
}

// Checking again would only meet the same gate or the same fault.
bool is_settled(const Pair* pair) {
  if (!pair || pair->verdict != PairVerdict::untested) return pair != nullptr;
  return std::ranges::any_of(std::array{"risky", "marked", "probing stopped", "GPU "},
                             [&](const char* start) { return pair->reason.starts_with(start); });
}

// Where the driver could not be asked, nothing is known to be safe.
bool is_blind(const Machine& machine) { return machine.gpus_seen_by_cuda() == 0; }

bool covers_this_job(const Machine& stored) {
  if (is_blind(stored)) return false;
  if (store::why_expired(stored, collect::inspect_briefly(collect::Root::from_environment())))
    return false;
  const bool whole = stored.gpus_in_scope().size() == stored.gpus.size();
  if (whole && !stored.pci.empty())
    return std::ranges::all_of(stored.pairs, [](const Pair& pair) { return is_settled(&pair); });
  const Machine visible = survey_machine();
  return std::ranges::all_of(visible.pairs, [&](const Pair& pair) {
    const Gpu* from = stored.gpu_at(visible.gpu(pair.from).bus_id);
    const Gpu* to = stored.gpu_at(visible.gpu(pair.to).bus_id);
    return from && to && is_settled(stored.pair(from->index, to->index));
  });
}

bool hung_just_now(const Machine& machine) {
  const auto hung = [](const ProbeResult& probe) {
    return probe.result == Outcome::hang && !probe.evidence;
  };
  return !machine.events_of(EventKind::driver_hang).empty() ||
         std::ranges::any_of(machine.pairs,
                             [&](const Pair& pair) {
                               return pair.verdict == PairVerdict::hang &&
                                      pair.tested_at == machine.time;
                             }) ||
         std::ranges::any_of(machine.gpus,
                             [&](const Gpu& gpu) { return std::ranges::any_of(gpu.probes, hung); });
}

Protection from_verdict(const ProtectionOptions& options) {
  const auto started = std::filesystem::file_time_type::clock::now() -
                       std::chrono::milliseconds(20);  // file times are coarse
  LiveCheck check(options.check);
  const bool had_to_wait = !check.take_lock(probe::Seconds(0));
  if (!check.take_lock(probe::Seconds(1800)))
    throw std::runtime_error("another check is still running");
  std::optional<Report> report = stored_verdict();
  // Of ranks that start together, one checks. The others find its verdict, and share its fate.
  bool fresh = had_to_wait && store::last_written(own_state_folder()) >= started;
  if (!report || !covers_this_job(report->machine)) {
    say("no valid verdict is stored, so checking first");
    report = check.run(bench::measure_briefly);
    fresh = true;
  }
  if (probe::Interruption::requested()) throw std::runtime_error("interrupted");
  return {report->machine, remedy::pairs_to_hide(report->machine, true), is_blind(report->machine),
          fresh && hung_just_now(report->machine)};
}

}  // namespace

void ProtectionOptions::add_options(CLI::App& command) {
  command.add_option("--deny", deny, "Hide this pair, as A-B, or all; no verdict is needed")
      ->type_name("PAIR")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--from", from, "Hide what this saved report found broken or left untested")
      ->type_name("REPORT");
  check.add_safety_options(command);
}

Protection choose_protection(const ProtectionOptions& options) {
  const AllGpusVisible all;
  ::unsetenv("P2PDOCTOR_HIDE");
  return options.deny.empty() && options.from.empty() ? from_verdict(options) : as_told(options);
}

}  // namespace p2pdoctor::cli
