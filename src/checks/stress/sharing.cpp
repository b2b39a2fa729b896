#include "checks/stress/sharing.hpp"

#include <map>

#include "base/text.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::stress {
namespace {

enum class Leg { up, down, between_sockets, unseen };
using Hop = std::pair<Leg, std::string>;
using Route = std::vector<Hop>;

// Each bridge above a GPU stands for a link. A guest's are invented.
void climb(const Machine& machine, int gpu, Leg way, const pci::Devices& not_crossed,
           Route& route) {
  route.emplace_back(way, std::to_string(gpu));
  const pci::Devices above = pci::ancestors(machine, machine.gpu(gpu).bus_id);
  if (above.empty() || machine.system.guest.is(true))
    route.emplace_back(Leg::unseen, way == Leg::up ? "up" : "down");
  for (const PciDevice* bridge : above) {
    if (!has(not_crossed, bridge)) route.emplace_back(way, bridge->bus_id.text());
  }
}

Route route_of(const Machine& machine, const Pair& pair, bool reads) {
  if (!pair.on_pcie()) return {};  // in a round, each GPU has only one flow out and one in
  const auto [sender, receiver] =
      reads ? std::pair(pair.to, pair.from) : std::pair(pair.from, pair.to);
  // Redirected traffic goes up to the CPU and back, even under one switch.
  const bool turns_early = pair.acs_redirect && pair.acs_redirect->empty();
  const auto shared_with = [&](int gpu) {
    return turns_early ? pci::ancestors(machine, machine.gpu(gpu).bus_id) : pci::Devices{};
  };
  Route route;
  climb(machine, sender, Leg::up, shared_with(receiver), route);
  climb(machine, receiver, Leg::down, shared_with(sender), route);
  if (pair.path.is(PathClass::sys)) {
    const PciDevice* device = machine.device(machine.gpu(sender).bus_id);
    route.emplace_back(Leg::between_sockets,
                       std::to_string(device ? device->numa_node.value_or(0) : 0));
  }
  return route;
}

}  // namespace

std::vector<int> count_sharers(const Machine& machine, const std::vector<PairId>& links,
                               bool reads) {
  std::vector<Route> routes;
  std::map<Hop, int> flows;
  for (const PairId link : links) {
    Route& route = routes.emplace_back();
    if (const Pair* pair = machine.pair(link.from, link.to)) {
      route = route_of(machine, *pair, reads);
    } else {
      for (const Leg way : {Leg::up, Leg::down}) climb(machine, link.from, way, {}, route);
    }
    for (const Hop& hop : route) ++flows[hop];
  }
  std::vector<int> sharers;
  for (const Route& route : routes) {
    int& most = sharers.emplace_back(1);
    for (const Hop& hop : route) most = std::max(most, flows[hop]);
  }
  return sharers;
}

}  // namespace p2pdoctor::stress
