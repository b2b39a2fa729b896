#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bus_id.hpp"
#include "base/fact.hpp"

namespace p2pdoctor {

constexpr int nvidia_vendor = 0x10de;

enum class PortType { endpoint, root_port, upstream_port, downstream_port, other };
constexpr auto enum_names(PortType /*unused*/) {
  return std::array{"endpoint", "root-port", "upstream-port", "downstream-port", "other"};
}

// A PCIe link as one of its ends reports it. Idle GPUs lower the generation to save power.
struct Link {
  Fact<int> generation;
  Fact<int> width;
  Fact<int> max_generation;
  Fact<int> max_width;

  void fields(auto& field) {
    field("generation", generation);
    field("width", width);
    field("max_generation", max_generation);
    field("max_width", max_width);
  }
};

struct AddressRange {
  std::uint64_t start = 0;
  std::uint64_t size = 0;

  [[nodiscard]] bool holds(std::uint64_t address) const {
    return address >= start && address - start < size;
  }
  void fields(auto& field) {
    field("start", start);
    field("size", size);
  }
};

struct PciDevice {
  BusId bus_id;
  std::optional<int> vendor;
  std::optional<int> device;
  std::optional<int> class_code;  // base class and subclass
  std::string name;
  std::string driver;
  std::optional<BusId> parent;
  bool on_root_bus = false;  // without this or a parent, its place in the tree is unknown
  std::optional<int> secondary_bus;
  std::optional<PortType> port_type;
  std::optional<int> numa_node;
  Fact<int> acs_control;  // 0 for a device that has no ACS
  Fact<bool> relaxed_ordering;
  Link link;
  std::optional<int> iommu_group;
  Fact<std::string> iommu_type;  // the kernel's word, or "none" outside any group
  Fact<std::int64_t> aer_correctable;
  Fact<std::int64_t> aer_uncorrectable;
  std::vector<AddressRange> bars;

  // NVIDIA also makes bridges, NVSwitches and audio functions.
  [[nodiscard]] bool is_gpu() const {
    return vendor == nvidia_vendor && class_code.value_or(0) >> 8 == 0x03;
  }
  // vfio-pci has variants, such as mlx5_vfio_pci and nvgrace_gpu_vfio_pci.
  [[nodiscard]] bool is_for_guests() const {
    return driver.find("vfio") != std::string::npos || driver == "pciback" || driver == "pci-stub";
  }
  [[nodiscard]] bool is_nvswitch() const { return vendor == nvidia_vendor && class_code == 0x0680; }

  void fields(auto& field) {
    field("bus_id", bus_id);
    field("vendor", vendor);
    field("device", device);
    field("class", class_code);
    field("name", name);
    field("driver", driver);
    field("parent", parent);
    field("on_root_bus", on_root_bus);
    field("secondary_bus", secondary_bus);
    field("port_type", port_type);
    field("numa_node", numa_node);
    field("acs_control", acs_control);
    field("relaxed_ordering", relaxed_ordering);
    field("link", link);
    field("iommu_group", iommu_group);
    field("iommu_type", iommu_type);
    field("aer_correctable", aer_correctable);
    field("aer_uncorrectable", aer_uncorrectable);
    field("bars", bars);
  }
};

}  // namespace p2pdoctor
