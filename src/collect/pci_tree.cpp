#include <fmt/format.h>

#include <cstdlib>

#include "base/text.hpp"
#include "collect/collect.hpp"
#include "pci/config_space.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::collect {
namespace {

std::optional<int> read_int(const Root& root, const std::string& path, int base = 10) {
  const auto number = to_integer(root.text(path), base);
  if (!number || *number < 0) return std::nullopt;
  return static_cast<int>(*number);
}

PciDevice read_identity(const Root& root, const BusId& bus_id) {
  const std::string folder = pci_folder(bus_id);
  PciDevice device;
  device.bus_id = bus_id;
  device.vendor = read_int(root, folder + "/vendor", 16);
  device.device = read_int(root, folder + "/device", 16);
  if (const auto code = read_int(root, folder + "/class", 16)) device.class_code = *code >> 8;
  device.driver = root.link_name(folder + "/driver");
  std::error_code ignored;
  const std::string above =
      std::filesystem::read_symlink(root.locate(folder), ignored).parent_path().filename();
  device.parent = BusId::parse(above);
  device.on_root_bus = above.starts_with("pci");
  return device;
}

void read_link_end(const Root& root, const std::string& stem, Fact<int>& generation,
                   Fact<int>& width) {
  if (const auto found =
          pci::generation_of(leading_number(root.text(stem + "speed")).value_or(0))) {
    generation.set(*found, {stem + "speed"});
  }
  const int lanes = read_int(root, stem + "width").value_or(0);
  if (lanes > 0 && lanes <= 32) width.set(lanes, {stem + "width"});
}

void read_iommu(const Root& root, PciDevice& device) {
  const std::string link = pci_folder(device.bus_id) + "/iommu_group";
  if (const auto group = to_integer(root.link_name(link))) {
    device.iommu_group = static_cast<int>(*group);
    root.read_into(device.iommu_type, fmt::format("/sys/kernel/iommu_groups/{}/type", *group));
  } else {
    device.iommu_type.set("none", {link});
  }
}

void add_aer_total(const Root& root, const std::string& path, Fact<std::int64_t>& total) {
  const std::string counters = root.text(path);
  const auto words = split(counters, " \n");
  if (words.size() < 2 || !words[words.size() - 2].starts_with("TOTAL_ERR")) return;
  const std::int64_t count = to_integer(words.back()).value_or(0);
  if (count > 0 || !total.known()) total.set(total.value_or(0) + count, {path});
}

void read_aer(const Root& root, PciDevice& device) {
  const std::string folder = pci_folder(device.bus_id);
  add_aer_total(root, folder + "/aer_dev_correctable", device.aer_correctable);
  add_aer_total(root, folder + "/aer_dev_nonfatal", device.aer_uncorrectable);
  add_aer_total(root, folder + "/aer_dev_fatal", device.aer_uncorrectable);
}

void read_bars(const Root& root, PciDevice& device, Gpu& gpu) {
  const std::string path = pci_folder(device.bus_id) + "/resource";
  const std::string table = root.text(path);
  const auto rows = split(table, "\n");
  constexpr std::size_t standard_bars = 6;
  for (std::size_t i = 0; i < std::min(rows.size(), standard_bars); ++i) {
    const std::string row(rows[i]);
    char* rest = nullptr;
    const std::uint64_t start = std::strtoull(row.c_str(), &rest, 16);
    const std::uint64_t end = std::strtoull(rest, &rest, 16);
    constexpr std::uint64_t memory_flag = 0x200;
    if (end <= start || (std::strtoull(rest, nullptr, 16) & memory_flag) == 0) continue;
    device.bars.push_back({start, end - start + 1});
  }
  // What NVIDIA calls BAR1 is the second window, whichever register holds it.
  if (device.bars.size() > 1)
    gpu.bar1_bytes.set(static_cast<std::int64_t>(device.bars[1].size), {path});
}

void read_state(const Root& root, PciDevice& device) {
  const std::string folder = pci_folder(device.bus_id);
  read_link_end(root, folder + "/current_link_", device.link.generation, device.link.width);
  read_link_end(root, folder + "/max_link_", device.link.max_generation, device.link.max_width);
  read_aer(root, device);
}

void read_config(const Root& root, PciDevice& device, Machine& machine) {
  const std::string path = pci_folder(device.bus_id) + "/config";
  const std::string config = root.bytes(path).value_or("");
  if (config.empty()) return;
  constexpr std::size_t unprivileged_bytes = 128;
  machine.system.privileged.set(config.size() > unprivileged_bytes, {path});
  pci::decode_config(config, {path}, device);
  if (device.is_gpu() && config.find_first_not_of('\xff') == std::string::npos) {
    machine.record({.kind = EventKind::gpu_lost,
                    .device = device.bus_id,
                    .evidence = {path, {}, "its configuration space reads as all ones"}});
  }
}

}  // namespace

std::string pci_folder(const BusId& bus_id) { return "/sys/bus/pci/devices/" + bus_id.text(); }

std::vector<Reading> read_aer_counters(const Root& root, const Machine& machine) {
  std::vector<Reading> readings;
  for (const PciDevice& known : machine.pci) {
    PciDevice now;
    now.bus_id = known.bus_id;
    read_aer(root, now);
    if (!now.aer_correctable.known() || !now.aer_uncorrectable.known()) continue;
    readings.push_back({now.bus_id,
                        {{Counter::aer_corrected, *now.aer_correctable},
                         {Counter::aer_uncorrectable, *now.aer_uncorrectable}}});
  }
  return readings;
}

void read_pci_tree(const Root& root, Depth depth, Machine& machine) {
  for (const std::string& name : root.list("/sys/bus/pci/devices")) {
    const auto bus_id = BusId::parse(name);
    if (!bus_id) continue;
    const PciDevice& device = machine.pci.emplace_back(read_identity(root, *bus_id));
    const bool virtual_function = root.exists(pci_folder(*bus_id) + "/physfn");
    if (device.is_gpu() && !virtual_function) machine.ensure_gpu(*bus_id);
  }
  if (machine.pci.empty())
    machine.note("sysfs shows no PCI devices, so paths, ACS and the IOMMU are unknown.");
  machine.order_gpus();
  pci::prune(machine);

  for (PciDevice& device : machine.pci) {
    device.numa_node = read_int(root, pci_folder(device.bus_id) + "/numa_node");
    read_iommu(root, device);
    if (depth == Depth::full) read_state(root, device);
    if (depth == Depth::full || !device.is_gpu()) read_config(root, device, machine);
    if (depth == Depth::full && machine.gpu_at(device.bus_id)) {
      read_bars(root, device, machine.ensure_gpu(device.bus_id));
    }
  }
  if (machine.system.privileged.is(false) &&
      machine.gpus.size() + machine.active_nics().size() > 1) {
    machine.note("ACS is unknown: only root outside a container can read it.");
  }
}

}  // namespace p2pdoctor::collect
