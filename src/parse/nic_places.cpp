#include "parse/nic_places.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::parse {
namespace {

// A card's ports are listed one by one, and its address only once.
void share_nic_addresses(std::vector<Nic>& nics) {
  for (const Nic& placed : nics) {
    for (Nic& port : nics) {
      if (!port.bus_id && port.name == placed.name) port.bus_id = placed.bus_id;
    }
  }
}

void add_unnamed_nics(Machine& machine) {
  // A name without an address may be that of any of them.
  if (std::ranges::any_of(machine.nics, [](const Nic& nic) { return !nic.bus_id; })) return;
  const std::vector<Nic> named = machine.nics;
  for (const PciDevice& device : machine.pci) {
    const auto on_its_card = [&](const Nic& nic) {
      return nic.bus_id && nic.bus_id->same_bus(device.bus_id) &&
             nic.bus_id->device == device.bus_id.device;
    };
    if (device.class_code == infiniband_class && !device.is_for_guests() &&
        machine.nics.size() < max_nics && std::ranges::none_of(named, on_its_card))
      machine.nics.push_back({.name = device.bus_id.text(), .bus_id = device.bus_id});
  }
}

}  // namespace

bool read_nic_place(const Line& line, Notes& notes) {
  static const Pattern in_sysfs(bus_id_group + R"(/infiniband/([\w.-]{1,64}))");
  static const Pattern by_nccl(R"(NET/IB ?: \[\d+\] ([\w.-]{1,64}):\S+ .*pciPath=\S*/)" +
                               bus_id_group + "(?: |$)");
  std::string name;
  std::string id;
  if (!in_sysfs.find(line.text, id, name) && !by_nccl.find(line.text, name, id)) return false;
  // NCCL gives function 0 for every port of a card, so any other source is better.
  Nic& nic = notes.nic(name);
  if (!nic.bus_id || !contains(line.text, "pciPath=")) nic.bus_id = BusId::parse(id);
  return true;
}

void place_nics(Machine& machine) {
  share_nic_addresses(machine.nics);
  add_unnamed_nics(machine);
  if (machine.nics.empty()) return;
  std::set<NicPathId> known;
  for (const NicPath& path : machine.nic_paths) known.insert(path.id());
  // Two devices are under one switch if the same bridge is the highest above both.
  const auto top_of = [&](const std::optional<BusId>& bus_id) {
    const pci::Devices above = pci::ancestors(machine, bus_id);
    return above.empty() ? nullptr : above.back();
  };
  pci::Devices tops;
  tops.reserve(machine.nics.size());
  for (const Nic& nic : machine.nics) tops.push_back(top_of(nic.bus_id));
  for (const Gpu& gpu : machine.gpus) {
    const PciDevice* top = top_of(gpu.bus_id);
    for (std::size_t i = 0; top && i < tops.size(); ++i) {
      const std::string& name = machine.nics[i].name;
      if (tops[i] == top && known.insert({gpu.index, name}).second)
        machine.nic_paths.push_back({.gpu = gpu.index, .nic = name});
    }
  }
}

}  // namespace p2pdoctor::parse
