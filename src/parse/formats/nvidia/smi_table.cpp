// Plain nvidia-smi, its -L list, and its complaints.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

// A GPU takes two or three rows, each of three cells.
void read_further_rows(Cursor& cursor, Gpu& gpu) {
  static const Pattern memory(R"(MiB */ *(\d+MiB))");
  static const Pattern mig(R"(^\| +\| +\| +(Enabled|Disabled) +\|$)");
  std::string word;
  if (!memory.find(cursor.next_text(), word)) return;
  cursor.advance();
  if (const auto bytes = bytes_in(word)) gpu.memory_bytes.set(*bytes, cursor.line().evidence());
  if (contains(cursor.text(), "E. Process")) gpu.exclusive.set(true, cursor.line().evidence());
  if (!mig.find(cursor.next_text(), word)) return;
  cursor.advance();
  gpu.mig.set(word == "Enabled", cursor.line().evidence());
}

bool read_table_row(Cursor& cursor, Notes& notes) {
  static const Pattern row(R"(^\|? *(\d+) +(.+?) +(?:On|Off|TCC|WDDM|ERR!) *\| *)" + bus_id_group +
                           R"( +(\S+) *\| *([^ |]+))");
  int number = 0;
  std::string name;
  std::string address;
  std::string display;
  std::string ecc;
  if (!row.find(cursor.text(), number, name, address, display, ecc)) return false;
  const auto errors = to_integer(ecc);
  const Gpu& before = notes.gpu(Numbering::smi, number);
  if (errors && before.ecc_uncorrectable.value_or(0) > *errors) notes.begin_run();
  Gpu& gpu = notes.gpu(Numbering::smi, number);
  const Evidence from = cursor.line().evidence();
  gpu.bus_id = BusId::parse(address);
  offer_name(gpu, name, from);
  if (display == "On" || display == "Off") gpu.drives_display.set(display == "On", from);
  if (errors) gpu.ecc_uncorrectable.set(*errors, from);
  if (ecc == "On") gpu.mig.set(true, from);  // as it reads on a GPU that is partitioned
  read_further_rows(cursor, gpu);
  return true;
}

// People paste several of these on one line. PyTorch's collect_env has the same without UUIDs.
bool read_list(const Line& line, Notes& notes) {
  static const Pattern with_uuid(R"(GPU (\d+): ([^():]+) \(UUID: (GPU-[\w-]+)?)");
  static const Pattern without(
      R"((?:^|configuration: +)GPU (\d+): ((?:NVIDIA|Tesla|GeForce|Quadro|TITAN) [^():]+)$)");
  int number = 0;
  std::string name;
  std::string uuid;
  bool found = false;
  for (std::string_view rest = line.text;
       with_uuid.take(rest, number, name, uuid) || without.take(rest, number, name); found = true) {
    Gpu& gpu = notes.gpu(Numbering::smi, number);
    offer_name(gpu, name, line.evidence());
    if (!uuid.empty()) gpu.uuid.set(uuid.substr(0, 60), line.evidence());
    notes.at.listed_gpu = number;
  }
  return found;
}

bool read_smi_table(Cursor& cursor, Notes& notes) {
  static const Pattern version(
      R"((?:(?:Driver|KMD|Nvidia driver) [Vv]ersion *: +|NVIDIA-SMI )(\d{3}\.\d+(?:\.\d+)?))");

  const Line& line = cursor.line();
  std::string text;
  if (contains(line.text, "Unable to determine the device handle") ||
      contains(line.text, "GPU is lost")) {
    static const Pattern address(
        R"((?:GPU|gpu| )((?:[0-9A-Fa-f]{4}|[0-9A-Fa-f]{8}):[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}\.\d))");
    const auto bus_id = address.find(line.text, text) ? BusId::parse(text) : std::nullopt;
    if (bus_id) notes.facts().ensure_gpu(*bus_id);
    notes.event(EventKind::gpu_lost, line, bus_id);
  } else if (contains(lower(line.text), "driver/library version mismatch")) {
    notes.event(EventKind::version_mismatch, line);
  } else if (line.text.starts_with("MIG ") || contains(line.text, "MIG-")) {
    notes.gpu(Numbering::smi, notes.at.listed_gpu).mig.set(true, line.evidence());
  } else if (version.find(line.text, text)) {
    // nvidia-smi's own version comes first on the line, and the driver's is the one that counts.
    for (std::string_view rest = line.text; version.take(rest, text);) continue;
    notes.driver_version(text, line);
  } else {
    return read_table_row(cursor, notes) || read_list(line, notes);
  }
  return true;
}

}  // namespace

Format smi_table() {
  return {
      "nvidia-smi",
      R"(\| *[0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:|GPU \d+: \w|^(?:Driver|KMD|Nvidia driver) [Vv]ersion *: +\d|^\|? *NVIDIA-SMI \d|)"
      R"(Unable to determine the device handle|GPU is lost|[Dd]river/library version mismatch|^MIG \dg\.\d+gb|MIG-(?:GPU-)?[0-9a-f]{8}-)",
      read_smi_table};
}

}  // namespace p2pdoctor::parse
