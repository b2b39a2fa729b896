#pragma once

#include <string>
#include <vector>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::render {

// The PCIe tree from the host bridges down to the GPUs and NICs, for drawing.
struct Branch {
  std::string label{};                // of a host bridge
  const PciDevice* device = nullptr;  // null for a host bridge
  const Gpu* gpu = nullptr;
  const Nic* nic = nullptr;
  std::vector<Branch> children{};
};

// Empty if no such device's place is known.
std::vector<Branch> topology_of(const Machine& machine);

std::string role_of(const PciDevice& bridge);                   // "root port", "switch" and so on
std::string link_text(const Machine& machine, const Gpu& gpu);  // "Gen4 x16"; empty if unknown

// One line for each device, drawn in ASCII.
std::vector<std::string> draw_tree(const Machine& machine);

}  // namespace p2pdoctor::render
