// nvidia-smi -q, read by its headings, since its indentation is often lost.

#include "parse/format.hpp"
#include "parse/smi_fields.hpp"

namespace p2pdoctor::parse {
namespace {

std::string field_name(std::string_view key, Position& at) {
  if (contains(key, "Uncorrectable") || (key == "Total" && at.query_section == "Double Bit")) {
    return at.in_volatile_ecc && (key == "Total" || contains(key, "RAM "))
               ? "Volatile Uncorrectable"
               : "";
  }
  if (lower(key) == "virtualization mode") return "Virtualization Mode";
  if (lower(key) == "replays since reset") return "Replays Since Reset";
  if (!has(std::array{"Max", "Current", "Total", "State", "Status"}, key)) return std::string(key);
  if (at.query_section.empty()) return {};
  std::string name = at.query_section + "/" + std::string(key);
  if (key != "Max" && key != "State")
    at.query_section.clear();  // these are their sections' last keys of interest
  return name;
}

bool read_smi_query(Cursor& cursor, Notes& notes) {
  static const Pattern heading("^GPU " + bus_id_group + "$");
  const Line& line = cursor.line();
  Position& at = notes.at;
  if (std::string id; heading.find(line.text, id)) {
    at.query_gpu = BusId::parse(id);
    at.query_section.clear();
    if (at.query_gpu) notes.facts().ensure_gpu(*at.query_gpu);
    return at.query_gpu.has_value();
  }
  const auto colon = line.text.find(':');
  if (colon == std::string_view::npos) {
    at.query_section = line.text;
    if (line.text == "Volatile" || line.text == "Aggregate")
      at.in_volatile_ecc = line.text == "Volatile";
    return false;
  }
  const std::string field = field_name(trim(line.text.substr(0, colon)), at);
  // In grepped output no GPU is named, and each repeat of a field is the next GPU's.
  const bool grepped = !at.query_gpu && contains(field, "/") && !field.starts_with("Single") &&
                       at.query_repeats[field] < max_gpus;
  if (field.empty() || (!at.query_gpu && !grepped)) return false;
  Gpu& gpu = grepped ? notes.gpu(Numbering::smi, at.query_repeats[field]++)
                     : notes.facts().ensure_gpu(*at.query_gpu);
  note_smi_field(field, trim(line.text.substr(colon + 1)), line.evidence(), gpu, notes.facts());
  return true;
}

}  // namespace

Format smi_query() {
  return {
      "nvidia-smi -q",
      R"(^GPU [0-9A-Fa-f:]+\.\d$|^(?:MIG Mode|PCIe Generation|Link Width|FB Memory Usage|BAR1 Memory Usage|Volatile|Aggregate|Single Bit|Double Bit|Fabric)$|)"
      R"(^(?:Product Name|GPU UUID|Display Active|Compute Mode|Max|Current|Total|State|Status|Remapping Failure Occurred|GSP Firmware Version|)"
      R"(Replays [Ss]ince [Rr]eset|Virtualization [Mm]ode|[SD]RAM Uncorrectable[^:]*?) +: )",
      read_smi_query};
}

}  // namespace p2pdoctor::parse
