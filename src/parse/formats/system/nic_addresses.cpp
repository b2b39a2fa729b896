// ibdev2netdev -v, and the links in /sys/class/infiniband.

#include "parse/format.hpp"
#include "parse/nic_places.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_nic_address(Cursor& cursor, Notes& notes) {
  static const Pattern row(
      "^" + bus_id_group +
      R"( ([\w.-]{1,64}) \(.* fw ([\d.]{1,20}) port (\d{1,3}) \((\w+) *\) ==> )");
  const Line& line = cursor.line();
  std::string id;
  std::string name;
  std::string firmware;
  int port = 0;
  std::string state;
  if (!row.find(line.text, id, name, firmware, port, state)) return read_nic_place(line, notes);
  Nic& nic = notes.nic(name, port);
  nic.bus_id = BusId::parse(id);
  nic.firmware = firmware;
  if (const auto known = enum_from<PortState>(lower(state))) nic.state.set(*known, line.evidence());
  return true;
}

}  // namespace

Format nic_addresses() {
  return {"RDMA ports", R"(\) ==> |\.[0-7]/infiniband/)", read_nic_address};
}

}  // namespace p2pdoctor::parse
