#include "engine/status/survey.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "checks/gpu/campaign.hpp"
#include "engine/check/steps.hpp"
#include "engine/status/snapshot.hpp"
#include "engine/status/stored_state.hpp"
#include "judge/report.hpp"
#include "pci/tree.hpp"
#include "remedy/follow_up.hpp"

namespace p2pdoctor::engine {
namespace {

bool fabric_is_down(const Host& host) {
  return std::ranges::any_of(
      judge::report_on(survey_machine(host)).findings, [](const Finding& finding) {
        return finding.cause == "fabric-manager" && finding.severity == Severity::error;
      });
}

}  // namespace

Machine survey_machine(const Host& host) {
  Machine machine = host.inspect();
  host.read_log(machine);
  machine.passive = true;
  probe::Journal none;
  probe::Supervisor supervisor(machine, none, {}, {host.launch, host.voice.say}, 0);
  try {
    probe::take_inventory(supervisor);
  } catch (const probe::Stopped&) {
    // The machine holds all that was learnt, and a note on what hung.
  }
  supervisor.retire_all();
  pci::trace_paths(machine);
  return machine;
}

Report diagnose_without_probing(const Host& host) {
  const AllGpusVisible all;
  Machine machine = survey_machine(host);
  Memory memory = recall(host, machine.system.boot_id.value_or(""));
  for (const std::string& complaint : memory.complaints) host.voice.say(complaint);
  const Conditions conditions = memory.conditions_now(machine);
  for (const Event& event : memory.news_in(machine)) memory.add_sighting(event, conditions.boot);
  if (memory.snapshot) widen(machine, conditions, *memory.snapshot);
  remedy::gather_repairs(memory.snapshot ? memory.snapshot->report : Report{}, machine);
  machine.repairs = judged_repairs(memory, conditions, machine);
  return judge::report_on(memory.record, {.machine = std::move(machine)}, {.now = conditions});
}

void wait_for_fabric(const Host& host, probe::Seconds patience) {
  const auto until = probe::after(patience);
  for (bool first = true; probe::Clock::now() < until && fabric_is_down(host); first = false) {
    if (first) host.voice.say("the NVSwitch fabric is not set up yet; waiting for it");
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

AllGpusVisible::AllGpusVisible() {
  if (const char* value = std::getenv("CUDA_VISIBLE_DEVICES")) before_ = value;
  ::unsetenv("CUDA_VISIBLE_DEVICES");
}

AllGpusVisible::~AllGpusVisible() {
  if (before_) ::setenv("CUDA_VISIBLE_DEVICES", before_->c_str(), 1);
}

}  // namespace p2pdoctor::engine
