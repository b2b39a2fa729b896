#include "remedy/follow_up.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/inventory/boot_options.hpp"
#include "pci/config_space.hpp"
#include "pci/tree.hpp"
#include "remedy/plan.hpp"

namespace p2pdoctor::remedy {
namespace {

using Answer = std::optional<bool>;  // empty where the machine does not show it

Answer all_of_them(const std::vector<Answer>& answers) {
  if (has(answers, Answer(false))) return false;
  return answers.empty() || has(answers, Answer()) ? Answer() : true;
}

// Whether the hardware is set as the option would set it.
Answer shows(const Machine& machine, const std::string& option) {
  const Effect effect = effect_of(option);
  std::vector<Answer> answers;
  for (const std::string& name : BootOptions(option).acs_ports()) {
    const PciDevice* port = machine.device(BusId::parse(name));
    if (port) answers.push_back(port->acs_control.known() ? !pci::redirects(*port) : Answer());
  }
  for (const Gpu& gpu : machine.gpus) {
    const Fact<std::string> type = pci::iommu_type(machine, gpu);
    if (type.known() && effect == Effect::passthrough) answers.emplace_back(!pci::translates(type));
    if (type.known() && effect == Effect::iommu_off) answers.emplace_back(type.is("none"));
  }
  return all_of_them(answers);
}

bool is_booted(const Machine& machine, const Repair& repair) {
  if (repair.way == by_unit) return !machine.system.boot_id.is(repair.made_in);
  const BootOptions booted(machine.system.cmdline.value_or(""));
  return std::ranges::all_of(repair.options,
                             [&](const std::string& option) { return booted.obeys(option); });
}

bool has_taken(const Machine& machine, const Repair& repair) {
  std::vector<Answer> answers;
  answers.reserve(repair.options.size());
  for (const std::string& option : repair.options) answers.push_back(shows(machine, option));
  const bool seen_in_this_boot =
      repair.state >= RepairState::untested && machine.system.boot_id.is(repair.boot);
  return all_of_them(answers).value_or(is_booted(machine, repair) || seen_in_this_boot);
}

RepairState state_in_effect(const Repair& repair, const Trial& trial) {
  if (repair.succeeded()) return repair.state;  // a later fault is another story
  if (trial.all_pass) {
    const bool cured = repair.broken_before > 0 && repair.state != RepairState::did_not_help;
    return cured ? RepairState::helped : RepairState::verified;
  }
  return trial.latest_fault >= repair.since ? RepairState::did_not_help : repair.state;
}

// Empty once there is nothing to remember.
std::optional<RepairState> state_out_of_effect(const Machine& machine, const Repair& repair,
                                               const Trial& trial) {
  // A freeze is found only after the boot that may have ended the change.
  const bool failed_its_test =
      repair.state == RepairState::did_not_help ||
      (repair.state == RepairState::untested && trial.latest_fault >= repair.since);
  if (repair.number == 0 && trial.all_pass) return std::nullopt;
  if (repair.number > 0 && machine.system.boot_id.is(repair.made_in))
    return RepairState::waits_for_reboot;
  if (failed_its_test) return RepairState::did_not_help;
  if (is_booted(machine, repair)) return RepairState::no_effect;
  if (repair.number > 0) return RepairState::not_booted;
  const bool guides_the_plan = repair.state == RepairState::no_effect ||
                               repair.state == RepairState::not_booted ||
                               repair.state == RepairState::helped;
  return guides_the_plan ? std::optional(repair.state) : std::nullopt;
}

// Returns whether it still matters.
bool judge(const Machine& machine, const Trial& trial, Repair& repair) {
  const std::string boot = machine.system.boot_id.value_or("");
  // What a trial showed before the reboot says nothing of the lasting change.
  if (repair.number > 0 && repair.made_in != boot && repair.boot == repair.made_in)
    repair.state = RepairState::waits_for_reboot;
  const RepairState before = repair.state;
  if (has_taken(machine, repair)) {
    if (repair.succeeded() && repair.number == 0 && repair.boot != boot) return false;
    if (repair.state < RepairState::untested) {
      repair.state = RepairState::untested;
      repair.since = trial.now;
    }
    repair.state = state_in_effect(repair, trial);
  } else if (const auto state = state_out_of_effect(machine, repair, trial)) {
    repair.state = *state;
  } else {
    return false;
  }
  if (repair.state != before || repair.boot.empty()) repair.boot = boot;
  return true;
}

}  // namespace

void gather_repairs(const Report& last_check, Machine& machine) {
  const auto broken = static_cast<int>(
      std::ranges::count_if(last_check.machine.pairs,
                            [](const Pair& pair) { return pair.faulty() && pair.on_pcie(); }) +
      std::ranges::count_if(last_check.machine.nic_paths, &NicPath::faulty));
  const std::vector<Repair> files = std::exchange(machine.repairs, last_check.machine.repairs);
  std::erase_if(machine.repairs, [](const Repair& repair) { return repair.options.empty(); });
  // Only the host shows the files.
  if (machine.system.container.is(true)) return;
  for (Repair& repair : machine.repairs) {
    repair.number = 0;
    repair.way.clear();
  }
  for (const Repair& file : files) {
    auto known = std::ranges::find(machine.repairs, file.options, &Repair::options);
    if (known == machine.repairs.end() || known->number > 0)
      known = machine.repairs.insert(machine.repairs.end(),
                                     {.options = file.options, .broken_before = broken});
    known->number = file.number;
    known->way = file.way;
    known->made_in = file.made_in;
  }
  for (const Step& step : plan_for(last_check).steps) {
    const Repair offered{.options = step.boot_options, .broken_before = broken};
    if (!offered.options.empty() && !repair_for(machine.repairs, offered.options.back()) &&
        (is_booted(machine, offered) || has_taken(machine, offered)))
      machine.repairs.push_back(offered);
  }
}

void judge_repairs(const Trial& trial, Machine& machine) {
  for (Repair& repair : std::exchange(machine.repairs, {})) {
    if (judge(machine, trial, repair)) machine.repairs.push_back(std::move(repair));
  }
}

}  // namespace p2pdoctor::remedy
