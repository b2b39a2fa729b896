#include "diagnose/links.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "diagnose/tables/products.hpp"
#include "pci/config_space.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::diagnose {
namespace {

Hop hop_below_port(const Machine& machine, const PciDevice& device, bool is_uplink) {
  Hop hop{is_uplink, &device, device.link.width, device.link.max_generation,
          device.link.max_width.value_or(0)};
  if (const PciDevice* port = machine.device(device.parent)) {
    hop.slot_width = port->link.max_width.value_or(0);
    if (port->link.max_generation.value_or(99) < hop.generation.value_or(0))
      hop.generation = port->link.max_generation;
  }
  hop.native_generation = hop.generation.value_or(0);
  return hop;
}

Hop own_hop(const Machine& machine, const Gpu& gpu) {
  if (is_on_c2c(gpu)) return {};
  const PciDevice* device = machine.system.guest.is(true) ? nullptr : machine.device(gpu.bus_id);
  Hop hop = device ? hop_below_port(machine, *device, false) : Hop{};
  for (const Fact<int>* better : {&gpu.link.width, &gpu.link_under_load.width}) {
    if (better->value_or(0) > 0) hop.width = *better;
  }
  for (const Fact<int>* better : {&gpu.link.max_generation, &gpu.link_under_load.generation}) {
    if (better->value_or(0) > 0) hop.generation = *better;
  }
  hop.native_generation = gpu.link.max_generation.value_or(hop.native_generation);
  hop.native_width = std::max(hop.native_width, gpu.link.max_width.value_or(0));
  // Cards built with eight lanes often report sixteen.
  if (const Product* product = product_of(gpu))
    hop.native_width = std::min(hop.native_width, product->lanes);
  return hop;
}

std::optional<double> narrowest(const std::vector<Hop>& hops) {
  std::optional<double> limit;
  for (const Hop& hop : hops) {
    if (hop.width.value_or(0) <= 0 || !hop.generation.known()) return std::nullopt;
    limit = std::min(limit.value_or(1e9), pci::link_rate(*hop.generation, *hop.width));
  }
  return limit;
}

// Nominal rates, from NVIDIA's data sheets.
std::optional<double> nvlink_rate(const Gpu& gpu) {
  if (gpu.nvlinks.gbps_per_link.known()) return *gpu.nvlinks.gbps_per_link;
  const std::string_view architecture = architecture_of(gpu);
  if (architecture.empty()) return std::nullopt;
  if (gpu.compute_capability.is(86) || (product_of(gpu) && product_of(gpu)->die == "GA102"))
    return 14.06;
  return architecture == "Pascal" ? 20 : architecture == "Blackwell" ? 50 : 25;
}

}  // namespace

std::vector<Hop> hops_above(const Machine& machine, const Gpu& gpu) {
  std::vector<Hop> hops{own_hop(machine, gpu)};
  if (machine.system.guest.is(true) || is_on_c2c(gpu)) return hops;
  for (const PciDevice* bridge : pci::ancestors(machine, gpu.bus_id)) {
    if (bridge->port_type != PortType::upstream_port || !bridge->link.width.known()) continue;
    hops.push_back(hop_below_port(machine, *bridge, true));
  }
  return hops;
}

Hop narrowest_uplink(const Machine& machine, const Gpu& gpu) {
  const auto breadth = [](const Hop& hop) {
    return std::pair(hop.width.value_or(0), hop.generation.value_or(0));
  };
  Hop found;
  for (const Hop& hop : hops_above(machine, gpu)) {
    if (hop.is_uplink && (!found.is_uplink || breadth(hop) < breadth(found))) found = hop;
  }
  return found;
}

std::optional<double> host_limit(const Machine& machine, const Gpu& gpu) {
  return narrowest(hops_above(machine, gpu));
}

std::optional<double> pair_limit(const Machine& machine, const Pair& pair) {
  if (machine.source == Source::loopback) return std::nullopt;
  if (!pair.on_pcie()) {
    const auto rate = nvlink_rate(machine.gpu(pair.from));
    return rate && pair.nvlinks.value_or(0) > 0 ? std::optional(*rate * *pair.nvlinks)
                                                : std::nullopt;
  }
  std::vector<Hop> hops = hops_above(machine, machine.gpu(pair.from));
  // The links above the switch where the two meet are not crossed.
  for (const Hop& hop : hops_above(machine, machine.gpu(pair.to))) {
    if (!hop.device ||
        std::erase_if(hops, [&](const Hop& ours) { return ours.device == hop.device; }) == 0)
      hops.push_back(hop);
  }
  return narrowest(hops);
}

std::optional<double> nic_path_limit(const Machine& machine, const NicPath& path) {
  const Nic& nic = *machine.nic(path.nic);
  const PciDevice* device = machine.device(nic.bus_id);
  if (!path.under_switch() || !nic.rate.known()) return std::nullopt;
  const double port = *nic.rate / 8.0;
  std::vector<Hop> hops{own_hop(machine, machine.gpu(path.gpu))};
  if (device && !machine.system.guest.is(true))
    hops.push_back(hop_below_port(machine, *device, false));
  return std::min(port, narrowest(hops).value_or(port));
}

}  // namespace p2pdoctor::diagnose
