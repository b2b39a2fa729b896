// ibstat and ibv_devinfo, and the legend in which nvidia-smi topo -m names its NIC columns.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_port_field(const Line& line, Notes& notes) {
  static const Pattern state(R"((?i)^state: +(?:PORT_)?(down|init|armed|active))");
  static const Pattern rate(R"(^Rate: +(\d{1,5}))");
  static const Pattern layer(R"(^[Ll]ink[ _]layer: +(InfiniBand|Ethernet))");
  const auto listed = [&]() -> Nic& { return notes.nic(notes.at.nic, notes.at.nic_port); };
  std::string word;
  int number = 0;
  if (state.find(line.text, word)) {
    listed().state.set(enum_from<PortState>(lower(word)).value_or(PortState::down),
                       line.evidence());
  } else if (rate.find(line.text, number)) {
    // A port without a link still prints a rate.
    if (!listed().state.is(PortState::down)) listed().rate.set(number, line.evidence());
  } else if (layer.find(line.text, word)) {
    listed().link_layer.set(word, line.evidence());
    notes.at.nic_port = 0;  // the last field of a port: what follows may be another tool's
  } else {
    return false;
  }
  return true;
}

bool read_nic_legend(const Line& line, Notes& notes) {
  static const Pattern legend(R"(^(NIC\d{1,3}): +([\w.-]{1,64})$)");
  std::string column;
  std::string name;
  Machine& machine = notes.facts();
  if (!legend.find(line.text, column, name) ||
      std::erase_if(machine.nics, [&](const Nic& nic) { return nic.name == column; }) == 0)
    return false;
  notes.nic(name);
  std::erase_if(machine.nic_paths,
                [&](const NicPath& path) { return path.nic == name && name != column; });
  for (NicPath& path : machine.nic_paths) {
    if (path.nic == column) path.nic = name;
  }
  return false;  // the matrix has been recognised
}

bool read_nic_port(Cursor& cursor, Notes& notes) {
  static const Pattern card(R"(^(?:CA:? '|hca_id: +)([\w.-]{1,64}))");
  static const Pattern port(R"(^(?:Port |port: +)(\d{1,3}):?$)");
  const Line& line = cursor.line();
  if (line.text.starts_with("NIC")) return read_nic_legend(line, notes);
  if (card.find(line.text, notes.at.nic)) {
    notes.at.nic_port = 1;
    return true;
  }
  if (notes.at.nic.empty()) return false;
  return port.find(line.text, notes.at.nic_port) ||
         (notes.at.nic_port > 0 && read_port_field(line, notes));
}

}  // namespace

Format nic_ports() {
  return {
      "RDMA ports",
      R"(^CA:? '|^hca_id:|^Port \d+:|^port: |^[Ss]tate: |^Rate: |^[Ll]ink[ _]layer: |^NIC\d+: )",
      read_nic_port};
}

}  // namespace p2pdoctor::parse
