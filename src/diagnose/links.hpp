#pragma once

#include <optional>
#include <vector>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::diagnose {

// One PCIe link on a GPU's way to the host, as it runs and as it could.
struct Hop {
  bool is_uplink = false;  // of a switch, and not the GPU's own
  const PciDevice* device = nullptr;
  Fact<int> width{};
  Fact<int> generation{};  // under load if that was seen, else the most that both ends allow
  int native_width = 0;    // of the device below; 0 if unknown
  int slot_width = 0;      // of the port above
  int native_generation = 0;
};

// The GPU's own link first. A guest's bridges are invented, and left out. A GPU on C2C has one
// empty hop.
std::vector<Hop> hops_above(const Machine& machine, const Gpu& gpu);

// Of the switches above it; an empty hop if there is none.
Hop narrowest_uplink(const Machine& machine, const Gpu& gpu);

// What the narrowest link allows in one direction, in GB/s.
std::optional<double> host_limit(const Machine& machine, const Gpu& gpu);
std::optional<double> pair_limit(const Machine& machine, const Pair& pair);
// The port's rate counts too. Beyond a switch, nothing says what a CPU should forward.
std::optional<double> nic_path_limit(const Machine& machine, const NicPath& path);

}  // namespace p2pdoctor::diagnose
