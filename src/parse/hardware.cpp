#include <algorithm>

#include "base/text.hpp"
#include "model/inventory/boot_options.hpp"
#include "parse/assemble.hpp"
#include "pci/config_space.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::parse {
namespace {

BusId bus_of(const BusId& id) { return {id.domain, id.bus, 0, 0}; }

void link_tree(Run& run) {
  std::map<BusId, BusId> bridge_to;
  for (const auto& [id, device] : run.pci) {
    // Buses are numbered away from the root, so no chain of parents can be a loop.
    if (device.secondary_bus.value_or(0) > static_cast<int>(id.bus))
      bridge_to[{id.domain, static_cast<unsigned>(*device.secondary_bus), 0, 0}] = id;
    if (id.bus == 0 || device.port_type == PortType::root_port || device.class_code == 0x0600)
      run.root_buses.insert(bus_of(id));
  }
  for (auto& [id, device] : run.pci) {
    if (const auto above = bridge_to.find(bus_of(id)); above != bridge_to.end())
      device.parent = above->second;
    device.on_root_bus = !device.parent && run.root_buses.contains(bus_of(id));
  }
}

void list_gpus(Run& run) {
  for (const auto& [id, device] : run.pci) {
    if (device.is_gpu()) run.facts.ensure_gpu(id);
  }
}

// A card is one GPU by its UUID, wherever an earlier boot found it, and only the latest boot's are
// listed.
void list_logged_gpus(Run& run) {
  int latest = 0;
  std::map<std::string, std::pair<int, BusId>> homes;
  for (const auto& [id, logged] : run.logged_gpus) {
    latest = std::max(latest, logged.boot);
    if (!logged.uuid.empty()) homes[logged.uuid] = std::max(homes[logged.uuid], {logged.boot, id});
  }
  const auto take_home = [&](const Gpu& gpu) {
    if (gpu.uuid.known() && gpu.bus_id) homes[*gpu.uuid] = {latest, *gpu.bus_id};
  };
  for (const Gpu& gpu : run.facts.gpus) take_home(gpu);
  for (const auto& [number, gpu] : run.by_smi) take_home(gpu);
  const auto home_of = [&](const BusId& id) {
    const auto logged = run.logged_gpus.find(id);
    return logged == run.logged_gpus.end() || logged->second.uuid.empty()
               ? id
               : homes.at(logged->second.uuid).second;
  };
  for (const auto& [id, logged] : run.logged_gpus) {
    if (logged.boot != latest || home_of(id) != id) continue;
    Gpu& gpu = run.facts.ensure_gpu(id);
    if (!logged.uuid.empty()) gpu.uuid.set_if_unknown(logged.uuid, {"kernel log"});
  }
  for (Event& event : run.facts.events) {
    if (event.device) event.device = home_of(*event.device);
  }
}

// A port whose place is not shown may still lie between the GPUs.
void note_unplaced_acs(Run& run) {
  const auto placed = [](const auto& entry) {
    return entry.second.is_gpu() && (entry.second.parent || entry.second.on_root_bus);
  };
  if (std::ranges::any_of(run.pci, placed)) return;
  for (const auto& [id, device] : run.pci) {
    const bool may_be_switch = !device.on_root_bus && device.port_type != PortType::endpoint &&
                               device.class_code.value_or(0x0604) == 0x0604;
    if (!may_be_switch || !device.acs_control.known()) continue;
    run.facts.record(
        {.kind = pci::redirects(device) ? EventKind::acs_redirect : EventKind::acs_clear,
         .evidence = device.acs_control.evidence()});
  }
}

void settle_iommu(Run& run) {
  System& system = run.facts.system;
  for (auto& [id, device] : run.pci) {
    const auto group = run.iommu_groups.find(device.iommu_group.value_or(-1));
    if (group != run.iommu_groups.end()) device.iommu_type = group->second;
  }
  const auto translating = std::ranges::count_if(
      run.iommu_groups, [](const auto& entry) { return pci::translates(entry.second); });
  for (const auto& [number, type] : run.iommu_groups) {
    if (pci::translates(type) ==
        (static_cast<std::size_t>(translating) * 2 > run.iommu_groups.size()))
      system.iommu_default.fill_from(type);
  }
  // The kernel announces its default even on a machine that has no IOMMU.
  if (run.iommu_by_default_translates.is(true) && run.iommu_active.is(true))
    system.iommu_default.set_if_unknown("DMA", run.iommu_by_default_translates.evidence());

  const BootOptions options(system.cmdline.value_or(""));
  const auto conclude = [&](const char* type) {
    system.iommu_default.set_if_unknown(type, system.cmdline.evidence());
  };
  const bool may_be_intel = !system.on_arm() && !system.cpu_vendor.is("amd");
  const bool may_be_amd = !system.on_arm() && !system.cpu_vendor.is("intel");
  if ((options.obeys("iommu=off") && !system.on_arm()) ||
      (options.obeys("intel_iommu=off") && may_be_intel) ||
      (options.obeys("amd_iommu=off") && may_be_amd))
    conclude("none");
  if (options.passthrough(!system.on_arm()).value_or(false)) conclude("identity");
  if (options.obeys("intel_iommu=on") && may_be_intel) conclude("DMA");
}

}  // namespace

void settle_hardware(Run& run) {
  link_tree(run);
  list_gpus(run);
  list_logged_gpus(run);
  note_unplaced_acs(run);
  settle_iommu(run);
  for (const auto& [id, device] : run.pci) run.facts.pci.push_back(device);
}

}  // namespace p2pdoctor::parse
