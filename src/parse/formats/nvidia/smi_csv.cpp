// nvidia-smi --query-gpu=... --format=csv, with its header.

#include "parse/format.hpp"
#include "parse/smi_fields.hpp"

namespace p2pdoctor::parse {
namespace {

void note_column(std::string_view column, std::string_view value, const Line& line, Gpu& gpu,
                 Notes& notes) {
  static const std::map<std::string_view, std::string_view> fields{
      {"name", "Product Name"},
      {"uuid", "GPU UUID"},
      {"mig.mode.current", "MIG Mode/Current"},
      {"pcie.link.gen.max", "PCIe Generation/Max"},
      {"pcie.link.gen.current", "PCIe Generation/Current"},
      {"pcie.link.width.max", "Link Width/Max"},
      {"pcie.link.width.current", "Link Width/Current"},
      {"memory.total", "FB Memory Usage/Total"},
      {"ecc.errors.uncorrected.volatile.total", "Volatile Uncorrectable"}};
  if (column == "pci.bus_id") gpu.bus_id = BusId::parse(value);
  if (column == "driver_version")
    notes.facts().driver.version.set_if_unknown(std::string(value.substr(0, 20)), line.evidence());
  if (fields.contains(column))
    note_smi_field(fields.at(column), value, line.evidence(), gpu, notes.facts());
}

bool read_smi_csv(Cursor& cursor, Notes& notes) {
  const auto columns = split(cursor.text(), ",");
  int row = 0;
  for (Cursor ahead = cursor; row < max_gpus && ahead.advance(); cursor = ahead, ++row) {
    const auto values = split(ahead.text(), ",");
    if (values.size() != columns.size() || ahead.text().starts_with(columns.front())) break;
    const std::int64_t number =
        columns.front() == "index" ? to_integer(values.front()).value_or(-1) : row;
    if (number < 0 || number >= max_gpus) break;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      note_column(trim(columns[i].substr(0, columns[i].find('['))), trim(values[i]), ahead.line(),
                  notes.gpu(Numbering::smi, static_cast<int>(number)), notes);
    }
  }
  return row > 0;
}

}  // namespace

Format smi_csv() {
  return {
      "nvidia-smi --query-gpu",
      R"(^(?:[a-z_.]+(?: \[\S+\])?, )+(?:pci\.bus_id|pcie\.link\.|driver_version|memory\.total|mig\.mode|ecc\.errors)|^pcie?\.[a-z_.]+, [a-z])",
      read_smi_csv};
}

}  // namespace p2pdoctor::parse
