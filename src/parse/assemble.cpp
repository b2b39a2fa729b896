#include "parse/assemble.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/inventory/merge.hpp"
#include "parse/nic_places.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::parse {
namespace {

template <class Key, class Value>
void fill_entries(std::map<Key, Value>& into, const std::map<Key, Value>& other) {
  for (const auto& [key, value] : other) {
    if (const auto [entry, added] = into.try_emplace(key, value); !added)
      fill_gaps(entry->second, value);
  }
}

// What a text shows once, such as the topology, holds for its other runs too.
void share_hardware(Run& into, const Run& other) {
  fill_entries(into.by_smi, other.by_smi);
  fill_entries(into.pci, other.pci);
  if (into.by_cuda.empty() || into.by_cuda.size() == other.by_cuda.size())
    fill_entries(into.by_cuda, other.by_cuda);
  for (const Gpu& gpu : other.facts.gpus) fill_gaps(into.facts.ensure_gpu(gpu.bus_id.value()), gpu);
  into.logged_gpus.insert(other.logged_gpus.begin(), other.logged_gpus.end());
  if (into.facts.nics.empty()) {
    into.facts.nics = other.facts.nics;
    into.facts.nic_paths = other.facts.nic_paths;
  }
  into.root_buses.insert(other.root_buses.begin(), other.root_buses.end());
  for (const auto& [key, pair] : other.pairs) {
    if (!pair.path.known() && pair.on_pcie()) continue;
    Pair& ours = into.pairs[key];
    ours.path.fill_from(pair.path);
    ours.nvlinks.fill_from(pair.nvlinks);
    if (!pair.on_pcie() && !ours.path.known()) ours.transport = pair.transport;
  }
}

void carry_forward(Run& into, const Run& earlier) {
  const bool new_driver = into.facts.driver.version.known() &&
                          into.facts.driver.version.value() != earlier.facts.driver.version.value();
  if (!into.has_results() && !new_driver) {
    for (const auto& [key, pair] : earlier.pairs) into.pairs[key].claimed.fill_from(pair.claimed);
    fill_entries(into.by_cuda, earlier.by_cuda);
  }
  share_hardware(into, earlier);
  into.facts.driver.version.fill_from(earlier.facts.driver.version);
  fill_gaps(into.facts.system, earlier.facts.system);
}

void name_gpus_from_prose(Notes& notes, Machine& machine) {
  const auto most_named = std::ranges::max_element(
      notes.models_in_prose, {}, [](const auto& entry) { return entry.second.count; });
  const auto named = [](const Gpu& gpu) { return !model_words(gpu.name.value_or("")).empty(); };
  if (most_named == notes.models_in_prose.end() || std::ranges::any_of(machine.gpus, named)) return;
  const auto& [model, mention] = *most_named;
  if (machine.gpus.empty()) {
    machine.gpus.resize(static_cast<std::size_t>(mention.quantity));
    machine.order_gpus();
  }
  for (Gpu& gpu : machine.gpus) gpu.name.set(model, mention.first);
  notes.rests_on_prose = true;
  machine.note("The GPU model is taken from prose, which is weak evidence.");
}

Machine finish_run(Notes& notes, Run& run) {
  Machine& machine = run.facts;
  machine.source = Source::text;
  if (run.binding && is_far_from_its_gpus(*run.binding, run.near_cpus)) {
    const Evidence& line = run.binding->evidence;
    notes.job.sign(MatchKind::far_from_gpu, {line.text, line.source, line.line.value_or(0)}, {});
  }
  settle_hardware(run);
  identify_gpus(run);
  name_gpus_from_prose(notes, machine);
  // Only a hypervisor puts a discrete GPU straight on bus 0.
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.bus_id && gpu.bus_id->bus == 0)
      machine.system.guest.set_if_unknown(
          true,
          {"PCI address", {}, gpu.bus_id->text() + " is on bus 0, as a GPU is only in a guest"});
  }
  place_nics(machine);
  pci::prune(machine);
  form_pairs(machine);
  for (Pair& pair : machine.pairs) {
    for (const auto& status : {pair.nvml_read, pair.nvml_write}) {
      if (status.known()) pair.claimed.set_if_unknown(*status == P2pStatus::ok, status.evidence());
    }
    // With two GPUs, or with a baseboard, active links can only lead to each other.
    const auto linked = [&](int index) {
      const Gpu& gpu = machine.gpu(index);
      return gpu.nvlinks.active.value_or(0) > 0 && (machine.gpus.size() == 2 || gpu.on_baseboard());
    };
    if (!pair.path.known() && linked(pair.from) && linked(pair.to))
      pair.transport = Transport::nvlink;
  }
  return std::move(machine);
}

// Logs that come with a saved report add to it. What it measured itself stands.
void add_to_saved(Machine& saved, const Machine& pasted) {
  for (const Event& event : pasted.events) saved.record(event);
  for (const Symptom symptom : pasted.observed) add_once(saved.observed, symptom);
  for (PciDevice& device : saved.pci) {
    if (const PciDevice* seen = pasted.device(device.bus_id)) fill_gaps(device, *seen);
  }
  if (saved.nics.empty()) saved.nics = pasted.nics;
  fill_gaps(saved.system, pasted.system);
  for (const Setting& setting : pasted.system.environment)
    put_setting(saved.system.environment, setting);
  for (const Setting& package : pasted.system.packages) put_setting(saved.system.packages, package);
}

}  // namespace

Report assemble(Notes notes) {
  notes.run().driver_in_prose.fill_from(notes.runs.size() == 1 ? notes.driver_just_mentioned
                                                               : Fact<std::string>{});
  for (Run& run : notes.runs) {
    if (run.facts.driver.version.known() || !run.driver_in_prose.known()) continue;
    run.facts.driver.version = run.driver_in_prose;
    notes.rests_on_prose = true;
    run.facts.note("The driver version is taken from prose, which is weak evidence.");
  }
  for (std::size_t i = 1; i < notes.runs.size(); ++i)
    carry_forward(notes.runs[i], notes.runs[i - 1]);
  for (std::size_t i = notes.runs.size() - 1; i > 0; --i)
    share_hardware(notes.runs[i - 1], notes.runs[i]);

  std::vector<Machine> machines;
  for (Run& run : notes.runs) machines.push_back(finish_run(notes, run));
  Report report;
  report.recognised = notes.recognised;
  if (!notes.rests_on_prose) std::erase(report.recognised, prose_format);
  if (!notes.reports.empty()) {
    add_to_saved(notes.reports.back().machine, machines.back());
    std::erase_if(machines, [](const Machine& machine) {
      return machine.measurements.empty() &&
             std::ranges::none_of(machine.pairs, &Pair::worst_probe);
    });
  }
  for (Report& saved : notes.reports) {
    report.other_hosts = std::move(saved.other_hosts);
    std::ranges::move(saved.earlier_runs, std::back_inserter(machines));
    machines.push_back(std::move(saved.machine));
    report.summary.rows = std::move(saved.summary.rows);
    report.findings = std::move(saved.findings);  // those of a later release cannot be made again
    // A report of a text knows no more than that text did.
    if (!saved.recognised.empty() && report.recognised.size() == 1)
      report.recognised = saved.recognised;
  }
  report.machine = std::move(machines.back());
  machines.pop_back();
  report.earlier_runs = std::move(machines);
  return report;
}

}  // namespace p2pdoctor::parse
