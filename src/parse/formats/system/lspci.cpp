// lspci's list of devices at any verbosity, whole or grepped.

#include "parse/format.hpp"
#include "parse/lspci_names.hpp"
#include "parse/nic_places.hpp"
#include "pci/config_space.hpp"

namespace p2pdoctor::parse {
namespace {

// A device whose extended capabilities were listed to the end, without ACS, has none.
void close_device(const Line& line, Notes& notes) {
  Position& at = notes.at;
  if (at.lspci_device && at.lspci_lists_extended && !at.lspci_lists_acs) {
    notes.device(*at.lspci_device)
        .acs_control.set_if_unknown(0,
                                    {std::string(line.source), line.number, "no ACS capability"});
  }
  at.lspci_lists_extended = at.lspci_lists_acs = at.lspci_gave_acs = false;
  at.lspci_windows = 0;
}

std::optional<int> class_from(std::string_view words) {
  static const Pattern number(R"((?:^|\[)([0-9a-f]{4})\]?$)");
  if (std::string hex; number.find(words, hex))
    return static_cast<int>(to_integer(hex, 16).value_or(0));
  const std::map<std::string_view, int> known{{"VGA compatible controller", 0x0300},
                                              {"3D controller", 0x0302},
                                              {"Display controller", 0x0380},
                                              {"Infiniband controller", infiniband_class},
                                              {"Host bridge", 0x0600},
                                              {"PCI bridge", 0x0604},
                                              {"Bridge", 0x0680}};
  return known.contains(words) ? known.at(words) : 0xff00;
}

bool read_heading(const Line& line, Notes& notes) {
  static const Pattern heading(R"(^(?:\d+[:-])??)" + bus_id_group + R"( ([\w][^:]{1,60}): (.+))");
  std::string id;
  std::string kind;
  std::string description;
  if (!heading.find(line.text, id, kind, description) || !BusId::parse(id)) return false;
  close_device(line, notes);
  notes.at.lspci_device = BusId::parse(id);
  PciDevice& device = notes.device(*notes.at.lspci_device);
  device.class_code = class_from(kind);
  note_lspci_name(description, line, device, notes);
  return true;
}

bool read_acs(const Line& line, Notes& notes) {
  constexpr std::array bits{"SrcValid+",    "TransBlk+",   "ReqRedir+",   "CmpltRedir+",
                            "UpstreamFwd+", "EgressCtrl+", "DirectTrans+"};
  if (!contains(line.text, "CmpltRedir")) return false;
  int control = 0;
  for (std::size_t i = 0; i < bits.size(); ++i)
    control |= contains(line.text, bits.at(i)) ? 1 << i : 0;
  // A second one under the same heading belongs to a device that grep has left out.
  if (std::exchange(notes.at.lspci_gave_acs, true)) notes.at.lspci_device.reset();
  notes.at.lspci_lists_acs = true;
  note_acs_control(control, notes.at.lspci_device, line, notes);
  return true;
}

bool read_link(const Line& line, Notes& notes) {
  static const Pattern link(
      R"(Lnk(Cap|Sta):.*Speed ([\d.]+)GT/s[^,]*, Width x(\d{1,2})( \(downgraded\))?)");
  std::string kind;
  double speed = 0;
  int width = 0;
  std::string downgraded;
  if (!link.find(line.text, kind, speed, width, downgraded) || width == 0) return false;
  if (!notes.at.lspci_device) {
    if (!downgraded.empty()) notes.event(EventKind::link_narrow, line, {}, width);
    return true;
  }
  PciDevice& device = notes.device(*notes.at.lspci_device);
  if (const auto generation = pci::generation_of(speed))
    (kind == "Cap" ? device.link.max_generation : device.link.generation)
        .set(*generation, line.evidence());
  (kind == "Cap" ? device.link.max_width : device.link.width).set(width, line.evidence());
  if (!downgraded.empty() && !device.class_code)
    notes.event(EventKind::link_narrow, line, {}, width);
  return true;
}

// Someone who shows a device's windows without its heading is showing a GPU's.
bool read_windows(const Line& line, Notes& notes) {
  static const Pattern region(R"(Memory at ([0-9a-f]+|<\w+>) \(.*\[size=(\d+[KMGT])\])");
  static const Pattern resizable(R"(BAR [12]: current size: (\w+), supported:.* (\w+)$)");
  Position& at = notes.at;
  const PciDevice* device = at.lspci_device ? &notes.device(*at.lspci_device) : nullptr;
  if (device && device->class_code && !device->is_gpu()) return true;
  const auto gpu = [&]() -> Gpu& {
    return at.lspci_device ? notes.facts().ensure_gpu(*at.lspci_device)
                           : notes.gpu(Numbering::smi, 0);
  };
  std::string first;
  std::string second;
  if (resizable.find(line.text, first, second) && bytes_in(first)) {
    gpu().bar1_bytes.set_if_unknown(*bytes_in(first), line.evidence());
    if (bytes_in(second)) gpu().bar1_max_bytes.set_if_unknown(*bytes_in(second), line.evidence());
    return true;
  }
  if (!device || !region.find(line.text, first, second) || at.lspci_lists_extended ||
      !bytes_in(second))
    return false;
  // What NVIDIA calls BAR1 is the second window.
  if (++at.lspci_windows == 2 && (device->is_gpu() || line.text.starts_with("Region 1")))
    gpu().bar1_bytes.set(*bytes_in(second), line.evidence());
  auto& bars = notes.device(*at.lspci_device).bars;
  if (at.lspci_windows == 1) bars.clear();
  if (const auto start = to_integer(first, 16); start && bars.size() < 6)
    bars.push_back(
        {static_cast<std::uint64_t>(*start), static_cast<std::uint64_t>(*bytes_in(second))});
  return true;
}

void read_capability(std::string_view text, PciDevice& device, Position& at) {
  static const Pattern extended(R"(Capabilities: \[[0-9a-f]{3})");
  if (extended.find(text)) at.lspci_lists_extended = true;
  if (contains(text, "Access Control Services")) at.lspci_lists_acs = true;
  if (!contains(text, "] Express")) return;
  device.port_type = contains(text, "Root Port")    ? PortType::root_port
                     : contains(text, "Upstream")   ? PortType::upstream_port
                     : contains(text, "Downstream") ? PortType::downstream_port
                     : contains(text, "Endpoint")   ? PortType::endpoint
                                                    : PortType::other;
}

bool read_attribute(const Line& line, Notes& notes) {
  static const Pattern secondary(R"(secondary=([0-9a-f]{2}))");
  static const Pattern numa(R"(NUMA node:? (\d{1,4}))");
  static const Pattern group(R"(IOMMU group:? (\d{1,6}))");
  if (!notes.at.lspci_device) return false;
  PciDevice& device = notes.device(*notes.at.lspci_device);
  std::string hex;
  int number = 0;
  if (line.text.starts_with("Capabilities")) {
    read_capability(line.text, device, notes.at);
  } else if (line.text.starts_with("Kernel driver in use: ")) {
    device.driver = line.text.substr(line.text.rfind(' ') + 1, 40);
    close_device(line, notes);
  } else if (contains(line.text, "RlxdOrd")) {
    device.relaxed_ordering.set(contains(line.text, "RlxdOrd+"), line.evidence());
  } else if (secondary.find(line.text, hex)) {
    device.secondary_bus = static_cast<int>(to_integer(hex, 16).value_or(0));
  } else {
    if (numa.find(line.text, number)) device.numa_node = number;
    if (group.find(line.text, number)) device.iommu_group = number;
  }
  return true;
}

bool read_lspci(Cursor& cursor, Notes& notes) {
  const Line& line = cursor.line();
  if (contains(line.text, "ACSCtl:")) return read_acs(line, notes);
  if (contains(line.text, "LnkCap:") || contains(line.text, "LnkSta:"))
    return read_link(line, notes);
  if (contains(line.text, "Memory at ") || contains(line.text, "current size:"))
    return read_windows(line, notes);
  return (std::isupper(static_cast<unsigned char>(line.text.front())) == 0 &&
          read_heading(line, notes)) ||
         read_attribute(line, notes);
}

}  // namespace

Format lspci() {
  return {
      "lspci",
      R"(^(?:\d+[:-])?(?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7] \w[^:]*: |ACSCtl:|Lnk(?:Cap|Sta):|^(?:Region \d: )?Memory at |BAR [12]: current size|)"
      R"(^Capabilities: \[|^Kernel driver in use: |^RlxdOrd|^Bus: primary=|^NUMA node: |^IOMMU group: |^Flags: .*(?:NUMA node|IOMMU group))",
      read_lspci};
}

}  // namespace p2pdoctor::parse
