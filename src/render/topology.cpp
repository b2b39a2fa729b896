#include "render/topology.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pci/config_space.hpp"
#include "pci/tree.hpp"
#include "render/sections.hpp"
#include "render/summary.hpp"

namespace p2pdoctor::render {
namespace {

Branch& branch_for(std::vector<Branch>& siblings, const Branch& wanted) {
  const auto found = std::ranges::find_if(siblings, [&](const Branch& branch) {
    return branch.device == wanted.device && branch.label == wanted.label;
  });
  return found != siblings.end() ? *found : siblings.emplace_back(wanted);
}

std::string describe_branch(const Machine& machine, const Branch& branch) {
  std::string text = branch.device->bus_id.text();
  if (branch.nic) {
    const std::string port = port_text(*branch.nic);
    return fmt::format("{} NIC{}{}{}", text, branch.nic->name == text ? "" : " " + branch.nic->name,
                       port.empty() ? "" : ", " + port,
                       pci::translates(branch.device->iommu_type) ? ", IOMMU translates" : "");
  }
  if (!branch.gpu)
    return text + " " + role_of(*branch.device) +
           (pci::redirects(*branch.device) ? ", ACS redirects" : "");
  text += fmt::format(" GPU {}", branch.gpu->index);
  if (const std::string link = link_text(machine, *branch.gpu); !link.empty()) text += ", " + link;
  if (pci::translates(branch.device->iommu_type)) text += ", IOMMU translates";
  return text;
}

void draw_children(const Machine& machine, const Branch& parent, const std::string& indent,
                   std::vector<std::string>& lines) {
  for (const Branch& child : parent.children) {
    const bool last = &child == &parent.children.back();
    lines.push_back(indent + (last ? "`- " : "|- ") + describe_branch(machine, child));
    draw_children(machine, child, indent + (last ? "   " : "|  "), lines);
  }
}

// Grows the tree down to a device. Null if its place is unknown.
Branch* branch_to(const Machine& machine, const std::optional<BusId>& bus_id,
                  std::vector<Branch>& roots) {
  const PciDevice* device = machine.device(bus_id);
  if (!device) return nullptr;
  pci::Devices chain = pci::ancestors(machine, bus_id);
  chain.insert(chain.begin(), device);
  if (!chain.back()->on_root_bus) return nullptr;
  const BusId& top = chain.back()->bus_id;
  const std::string node =
      device->numa_node ? fmt::format(", NUMA node {}", *device->numa_node) : "";
  Branch* branch =
      &branch_for(roots, {fmt::format("host bridge {:04x}:{:02x}{}", top.domain, top.bus, node)});
  for (auto step = chain.rbegin(); step != chain.rend(); ++step)
    branch = &branch_for(branch->children, {.device = *step});
  return branch;
}

}  // namespace

std::vector<Branch> topology_of(const Machine& machine) {
  std::vector<Branch> roots;
  for (const Gpu& gpu : machine.gpus) {
    if (machine.gpu_at(gpu.bus_id) != &gpu) continue;
    if (Branch* branch = branch_to(machine, gpu.bus_id, roots)) branch->gpu = &gpu;
  }
  for (const Nic& nic : machine.nics) {
    if (machine.nic(nic.name) != &nic) continue;
    Branch* branch = branch_to(machine, nic.bus_id, roots);
    if (branch && !branch->gpu && !branch->nic && branch->children.empty()) branch->nic = &nic;
  }
  return roots;
}

std::string role_of(const PciDevice& bridge) {
  if (bridge.port_type == PortType::upstream_port) return "switch";
  if (bridge.port_type == PortType::downstream_port) return "switch port";
  return bridge.on_root_bus ? "root port" : "bridge";
}

// An idle link's generation says nothing, so the one shown is under load, or else the most it can
// do.
std::string link_text(const Machine& machine, const Gpu& gpu) {
  const PciDevice* device = machine.device(gpu.bus_id);
  const bool use_sysfs = !gpu.link.width.known() && device && !machine.system.guest.is(true);
  const Link& link = use_sysfs ? device->link : gpu.link;
  const int generation = gpu.link_under_load.generation.value_or(link.max_generation.value_or(0));
  const int width = gpu.link_under_load.width.value_or(link.width.value_or(0));
  if (generation == 0 || width == 0) return {};
  return fmt::format("{}Gen{} x{}", gpu.link_under_load.generation.known() ? "" : "up to ",
                     generation, width);
}

std::vector<std::string> draw_tree(const Machine& machine) {
  std::vector<std::string> lines;
  for (const Branch& root : topology_of(machine)) {
    lines.push_back(root.label);
    draw_children(machine, root, "", lines);
  }
  return lines;
}

}  // namespace p2pdoctor::render
