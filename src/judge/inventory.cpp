#include "judge/inventory.hpp"

#include "model/inventory/gpudirect.hpp"

namespace p2pdoctor::judge {
namespace {

std::optional<bool> offered_to_nic(const Machine& machine, const NicPathId& path, Way way) {
  const Gpu& gpu = machine.gpu(path.gpu);
  if (way != Way::host && gpu.gpudirect.is(false)) return false;
  if (way == Way::dma_buf && (gpu.dma_buf.is(false) || machine.nic(path.nic)->dma_buf.is(false)))
    return false;
  // A peer-memory module may be there unseen.
  const bool shows = way == Way::dma_buf ? offers_dma_buf(machine, path)
                                         : way == Way::peermem && machine.system.peermem.is(true);
  return shows ? std::optional(true) : std::nullopt;
}

std::optional<bool> offered_to_gpu(const Machine& machine, int from, int to, Way way) {
  if (way == Way::multicast)
    return std::min(machine.gpu(from).multicast.value(), machine.gpu(to).multicast.value());
  const Pair* pair = needs_p2p(way) || way == Way::atomics ? machine.pair(from, to) : nullptr;
  if (!pair) return std::nullopt;
  return (needs_p2p(way) || pair->claimed.is(false) ? pair->claimed : pair->atomics_claimed)
      .value();
}

}  // namespace

Inventory inventory_of(const Machine& machine) {
  Inventory inventory{
      .offers = [&machine](const Inventory::Item& from, const Inventory::Item& to, Way way) {
        if (from.index < 0) return std::optional<bool>();
        return to.index < 0 ? offered_to_nic(machine, {from.index, to.name}, way)
                            : offered_to_gpu(machine, from.index, to.index, way);
      }};
  for (const Gpu& gpu : machine.gpus)
    inventory.items.push_back(
        {.part = machine.id_of(gpu.index), .index = gpu.index, .left_out = !gpu.in_scope});
  for (const Nic& nic : machine.nics) {
    if (machine.nic(nic.name) != &nic) continue;
    const bool has_no_path = std::ranges::count(machine.nic_paths, nic.name, &NicPath::nic) == 0;
    inventory.items.push_back({.part = {PartKind::nic, nic.id()},
                               .name = nic.name,
                               .left_out = machine.nics_left_out || (has_no_path && !nic.lost),
                               .lost = nic.lost});
  }
  for (const NetworkInterface& each : machine.interfaces)
    inventory.items.push_back({.part = {PartKind::interface, each.id}, .name = each.name});
  inventory.items.push_back({.part = other_hosts(), .name = other_hosts().id});
  return inventory;
}

}  // namespace p2pdoctor::judge
