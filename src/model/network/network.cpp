#include "model/network/network.hpp"

#include <algorithm>

namespace p2pdoctor {

std::string cause_of(NetTest test, const ProbeResult& failure, Scope scope) {
  if (failure.result == Outcome::corrupt) return "network-corruption";
  if (failure.code == Why::packets_lost) return "mtu-black-hole";
  if (failure.code == Why::no_imex) return "imex-channel";
  if (failure.code == Why::port_down) return "nic-port-down";
  if (failure.code == Why::worker_died || failure.code == Why::no_answer ||
      failure.code == Why::froze)
    return "host-failed";
  if (failure.passed())
    return scope == Scope::leaf || scope == Scope::path ? "switch-fault" : "nic-slow";
  if (test == NetTest::nccl) return "nccl-network";
  if (test == NetTest::nvlink) return "nvlink-down";
  if (scope == Scope::leaf || scope == Scope::path) return "switch-fault";
  return test == NetTest::tcp || test == NetTest::tcp_speed ? "tcp-blocked" : "nic-unreachable";
}

std::string what_failed(const SummaryRow& row) {
  const std::size_t colon = row.reason.find(": ");
  const bool names_test = is_network_test(row.test) && row.reason.starts_with(row.test) &&
                          colon != std::string::npos && row.code != Why::froze;
  return names_test ? row.reason.substr(colon + 2) : row.reason;
}

std::vector<Blame> blames_in(const std::vector<SummaryRow>& rows) {
  std::vector<Blame> blames;
  for (const SummaryRow& row : rows) {
    const auto test = enum_from<NetTest>(row.test);
    if (!test || !row.is_fault()) continue;
    const ProbeResult shown{.result = row.state == State::slow      ? Outcome::pass
                                      : row.state == State::corrupt ? Outcome::corrupt
                                                                    : Outcome::error,
                            .code = row.code};
    blames.push_back({Scope::nic, cause_of(*test, shown, Scope::nic), {}, what_failed(row)});
  }
  return blames;
}

std::vector<std::string> Network::exclude() const {
  std::vector<std::string> names;
  for (const HostRow& row : hosts) {
    if (row.excluded && !row.host.empty()) names.push_back(row.host);
  }
  return names;
}

std::size_t Network::count(Verdict verdict) const {
  return static_cast<std::size_t>(std::ranges::count(hosts, verdict, &HostRow::verdict));
}

}  // namespace p2pdoctor
