// nvidia-smi topo -m and topo -p2p. Rows are read on their own, since headers are often mangled.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

// A row has cells for NICs too, and cells can be fused, as in "NODENODE".
std::vector<std::string> cells_of(std::string_view text) {
  static const Pattern cell(
      R"(^[ |]*(X|NV\d+|PIX|PXB|PHB|NODE|SYS|SOC|PSB|OK|CNS|GNS|TNS|DR|NS|U))");
  std::vector<std::string> cells;
  for (std::string word; cells.size() <= max_gpus && cell.take(text, word);) cells.push_back(word);
  return cells;
}

void note_path(const std::string& cell, const Line& line, Pair& pair) {
  if (cell.starts_with("NV")) {
    pair.transport = Transport::nvlink;
    pair.nvlinks.set(static_cast<int>(to_integer(cell.substr(2, 3)).value_or(1)), line.evidence());
  } else if (const auto path = enum_from<PathClass>(cell == "SOC" ? "SYS" : cell)) {
    pair.path.set(*path, line.evidence());
  }
}

// Only the read and write matrices speak of P2P as such. Elsewhere NS means "not this way".
void note_status(P2pStatus status, NumberedPair key, const Line& line, Notes& notes) {
  static const Pattern option(R"(p2p(?:status)? +([rwnap]))");
  std::string kind;
  option.find(notes.at.command, kind);
  if (kind == "n" && status == P2pStatus::ok)
    notes.pair(key.numbering, key.from, key.to).transport = Transport::nvlink;
  if (kind != "r" && kind != "w" && (!kind.empty() || status == P2pStatus::unsupported)) return;
  const auto field = kind == "w" ? &Pair::nvml_write : &Pair::nvml_read;
  if ((notes.pair(key.numbering, key.from, key.to).*field).value_or(status) != status)
    notes.begin_run();
  (notes.pair(key.numbering, key.from, key.to).*field).set(status, line.evidence());
}

// The header's words between the last GPU and the affinities: NIC0 and so on, or the cards' names.
std::vector<std::string> nic_columns(std::string_view header) {
  static const Pattern nic(R"(^(?:NIC\d{1,3}|[a-z][\w.-]{0,40}\d)$)");
  std::vector<std::string> names;
  bool after_gpus = false;
  for (const auto word : split(header, " \t|")) {
    if (contains(word, "GPU") && names.empty()) {
      after_gpus = true;
    } else if (after_gpus && names.size() < max_nics && nic.find(word)) {
      names.emplace_back(word);
    } else if (after_gpus) {
      break;
    }
  }
  return names;
}

void note_nic_path(int gpu, const std::string& nic, const std::string& cell, Notes& notes) {
  const auto path = enum_from<PathClass>(cell == "SOC" ? "SYS" : cell);
  if (!path) return;
  notes.nic(nic);
  std::vector<NicPath>& paths = notes.facts().nic_paths;
  if (paths.size() < max_nics * max_gpus) paths.push_back({.gpu = gpu, .nic = nic, .path = path});
}

bool read_smi_topology(Cursor& cursor, Notes& notes) {
  static const Pattern row_start(R"(^\|? ?GPU(\d+)\b)");
  static const Pattern header_cell(R"(GPU(\d+))");
  static const Pattern affinity(R"([ |](\d+[,-][\d,-]+)(?:[ |]+(\d[\d,-]*))?)");
  struct Row {
    int gpu;
    std::vector<std::string> cells;
    Line line;
  };
  std::vector<Row> rows;
  std::vector<std::string> nics;
  int columns = 0;
  int number = 0;
  if (std::string_view rest = cursor.text();
      !row_start.take(rest, number) || cells_of(rest).empty()) {
    for (rest = cursor.text(); header_cell.take(rest, number);)
      columns = std::max(columns, std::min(number, max_gpus) + 1);
    if (!row_start.find(cursor.next_text())) return false;
    nics = nic_columns(cursor.text());
    cursor.advance();
  }
  for (Cursor ahead = cursor; rows.empty() || ahead.advance(); cursor = ahead) {
    std::string_view rest = ahead.text();
    if (!row_start.take(rest, number) || cells_of(rest).empty() ||
        (!rows.empty() && number <= rows.back().gpu))
      break;
    notes.gpu(Numbering::smi, number);
    if (CpuPlace place; affinity.find(rest, place.cpus, place.nodes))
      notes.run().near_cpus[number] = place;
    rows.push_back({number, cells_of(rest), ahead.line()});
  }
  if (rows.empty()) return false;

  columns = std::max(columns, rows.back().gpu + 1);
  if (!nics.empty()) notes.facts().nic_paths.clear();  // the latest matrix stands
  for (const Row& row : rows) {
    const auto first_nic = static_cast<std::size_t>(columns);
    for (std::size_t i = 0; i < nics.size() && first_nic + i < row.cells.size(); ++i)
      note_nic_path(row.gpu, nics[i], row.cells[first_nic + i], notes);
    for (int to = 0; to < std::min(columns, static_cast<int>(row.cells.size())); ++to) {
      const std::string& cell = row.cells[static_cast<std::size_t>(to)];
      if (to == row.gpu) continue;
      if (const auto status = enum_from<P2pStatus>(cell))
        note_status(*status, {Numbering::smi, row.gpu, to}, row.line, notes);
      note_path(cell, row.line, notes.pair(Numbering::smi, row.gpu, to));
    }
  }
  return true;
}

}  // namespace

Format smi_topology() {
  return {
      "nvidia-smi topo",
      R"(GPU0[ |]+(?:GPU1|CPU Affinity|NIC0|mlx)|^\|? ?GPU\d+[ |]+(?:X|NV\d|P[IXH][XB]|NODE|SYS|SOC|OK|[CGT]?NS|DR))",
      read_smi_topology};
}

}  // namespace p2pdoctor::parse
