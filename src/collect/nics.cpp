#include <algorithm>

#include "base/text.hpp"
#include "collect/collect.hpp"

namespace p2pdoctor::collect {
namespace {

bool is_all_zeros(const std::string& address) {
  return address.find_first_not_of("0:") == std::string::npos;
}

// In a container the slots in use can be anywhere.
std::vector<Gid> read_gids(const Root& root, const std::string& port) {
  std::vector<Gid> gids;
  for (int index = 0; root.exists(port + "/gids/" + std::to_string(index)); ++index) {
    const std::string address = root.text(port + "/gids/" + std::to_string(index));
    // InfiniBand leaves the subnet's prefix in an empty slot.
    if (is_all_zeros(address) || address.ends_with(":0000:0000:0000:0000")) continue;
    gids.push_back({index, address, root.text(port + "/gid_attrs/types/" + std::to_string(index))});
  }
  return gids;
}

std::vector<NicCounter> read_nic_counters(const Root& root, const std::string& port) {
  std::vector<NicCounter> counters;
  for (const std::filesystem::path file :
       {"counters/link_downed", "counters/link_error_recovery", "counters/symbol_error",
        "counters/port_rcv_errors", "hw_counters/local_ack_timeout_err",
        "hw_counters/packet_seq_err", "hw_counters/rnr_nak_retry_err"}) {
    if (const auto count = to_integer(root.text(port / file)))
      counters.push_back({file.filename(), *count});
  }
  return counters;
}

void read_port(const Root& root, Depth depth, const std::string& port, Nic& nic) {
  // "4: ACTIVE". State 5 is an active port that is retraining.
  const std::string state = root.text(port + "/state");
  if (const auto number = static_cast<int>(leading_number(state).value_or(0)); number > 0)
    nic.state.set(static_cast<PortState>(std::min(number, 4) - 1), {port + "/state", {}, state});
  root.read_into(nic.link_layer, port + "/link_layer");
  // A port without a link still gives a rate.
  const auto rate = static_cast<int>(leading_number(root.text(port + "/rate")).value_or(0));
  if (rate > 0 && !nic.state.is(PortState::down)) nic.rate.set(rate, {port + "/rate"});
  if (depth == Depth::quick || !nic.active()) return;
  nic.gids = read_gids(root, port);
  nic.counters = read_nic_counters(root, port);
}

void read_peermem(const Root& root, System& system) {
  const Evidence usual{"/sys/module/nvidia_peermem/version"};
  system.peermem.set(false, usual);
  for (const char* file : {"/sys/kernel/mm/memory_peers/nv_mem/version",
                           "/sys/kernel/mm/memory_peers/nv_mem_nc/version", usual.source.c_str()}) {
    if (root.exists(file)) system.peermem.set(true, {file});
  }
}

}  // namespace

void read_nics(const Root& root, Depth depth, Machine& machine) {
  // Sockets are never simulated, so these are the real ones under any root.
  const Root real("/");
  for (const std::string& name : real.list("/sys/class/net"))
    machine.interfaces.push_back(
        NetworkInterface::of(machine.host, name, real.text("/sys/class/net/" + name + "/address")));
  const std::string cards = "/sys/class/infiniband/";
  for (const std::string& name : root.list(cards)) {
    const std::filesystem::path card = cards + name;
    Nic nic{.name = name,
            .bus_id = BusId::parse(root.link_name(card / "device")),
            .guid = root.text(card / "node_guid"),
            .firmware = root.text(card / "fw_ver"),
            .is_virtual = root.exists(card / "device/physfn"),
            .parent = BusId::parse(root.link_name(card / "device/physfn"))};
    // A virtual function may have none, or another function's.
    if (is_all_zeros(nic.guid) || std::ranges::count(machine.nics, nic.guid, &Nic::guid) > 0)
      nic.guid.clear();
    for (const std::string& port : root.list(card / "ports")) {
      if (machine.nics.size() == max_nics) break;
      nic.port = static_cast<int>(to_integer(port).value_or(1));
      read_port(root, depth, card / "ports" / port, machine.nics.emplace_back(nic));
    }
  }
  if (!machine.nics.empty()) read_peermem(root, machine.system);
}

}  // namespace p2pdoctor::collect
