#include <pugixml.hpp>

#include "base/error.hpp"
#include "parse/format.hpp"
#include "parse/smi_fields.hpp"

namespace p2pdoctor::parse {
namespace {

constexpr int max_xml_depth = 64;
constexpr std::size_t max_xml_bytes = std::size_t{16} << 20;

constexpr std::array<std::pair<const char*, const char*>, 23> xml_fields{{
    {"product_name", "Product Name"},
    {"uuid", "GPU UUID"},
    {"display_active", "Display Active"},
    {"compute_mode", "Compute Mode"},
    {"mig_mode/current_mig", "MIG Mode/Current"},
    {"gsp_firmware_version", "GSP Firmware Version"},
    {"gpu_virtualization_mode/virtualization_mode", "Virtualization Mode"},
    {"pci/pci_gpu_link_info/pcie_gen/max_link_gen", "PCIe Generation/Max"},
    {"pci/pci_gpu_link_info/pcie_gen/current_link_gen", "PCIe Generation/Current"},
    {"pci/pci_gpu_link_info/link_widths/max_link_width", "Link Width/Max"},
    {"pci/pci_gpu_link_info/link_widths/current_link_width", "Link Width/Current"},
    {"pci/replay_counter", "Replays Since Reset"},
    {"fb_memory_usage/total", "FB Memory Usage/Total"},
    {"bar1_memory_usage/total", "BAR1 Memory Usage/Total"},
    {"remapped_rows/remapped_row_failure", "Remapping Failure Occurred"},
    {"fabric/state", "Fabric/State"},
    {"fabric/status", "Fabric/Status"},
    {"ecc_errors/volatile/double_bit/total", "Volatile Uncorrectable"},
    {"ecc_errors/volatile/dram_uncorrectable", "Volatile Uncorrectable"},
    {"ecc_errors/volatile/sram_uncorrectable", "Volatile Uncorrectable"},
    {"ecc_errors/volatile/sram_uncorrectable_parity", "Volatile Uncorrectable"},
    {"ecc_errors/volatile/sram_uncorrectable_secded", "Volatile Uncorrectable"},
    {"ecc_errors/volatile/device_memory_uncorrectable", "Volatile Uncorrectable"},
}};

struct DepthLimit : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node& /*node*/) override { return depth() < max_xml_depth; }
};

bool read_smi_xml(Cursor& cursor, Notes& notes) {
  const Line start = cursor.line();
  std::string xml(start.text.substr(
      std::min(start.text.find("<nvidia_smi_log>"), start.text.find("<gpu id="))));
  std::map<std::size_t, int> line_at{{0, start.number}};
  // A paste that is cut short ends where the tags do.
  const auto is_xml = [](std::string_view text) {
    return text.starts_with('<') || text == "None" || text == "N/A";
  };
  while (!contains(cursor.text(), "</nvidia_smi_log>") && is_xml(cursor.next_text())) {
    cursor.advance();
    line_at[xml.size()] = cursor.line().number;
    xml += cursor.text();
    if (xml.size() > max_xml_bytes)
      throw InputError("XML of more than " + size_text(max_xml_bytes));
  }
  pugi::xml_document document;
  document.load_string(
      xml.c_str(),
      pugi::parse_default | pugi::parse_fragment);  // keeps what comes before any damage
  if (DepthLimit limit; !document.traverse(limit)) throw InputError("XML nested more than 64 deep");
  const pugi::xml_node log =
      document.child("nvidia_smi_log") ? document.child("nvidia_smi_log") : document.root();
  const auto number_of = [&](const pugi::xml_node& node) {
    return std::prev(line_at.upper_bound(static_cast<std::size_t>(
                         std::max<std::ptrdiff_t>(node.offset_debug(), 0))))
        ->second;
  };

  if (const pugi::xml_node version = log.child("driver_version")) {
    notes.driver_version(printable(version.child_value()).substr(0, 20),
                         {version.child_value(), start.source, number_of(version)});
  }
  for (const pugi::xml_node element : log.children("gpu")) {
    const auto bus_id = BusId::parse(element.attribute("id").value());
    if (!bus_id) continue;
    for (const auto& [path, field] : xml_fields) {
      const pugi::xml_node node = element.first_element_by_path(path);
      if (!node) continue;
      const std::string value = printable(trim(node.child_value()));
      const std::string quote = std::string(path) + ": " + value;
      note_smi_field(field, value, Line{quote, start.source, number_of(node)}.evidence(),
                     notes.facts().ensure_gpu(*bus_id), notes.facts());
    }
  }
  return true;
}

}  // namespace

Format smi_xml() { return {"nvidia-smi -q -x", R"(<nvidia_smi_log>|<gpu id=")", read_smi_xml}; }

}  // namespace p2pdoctor::parse
