#pragma once

#include <vector>

#include "fleet/node.hpp"

namespace p2pdoctor::fleet {

// One report for each machine, in the order of a host list. Hosts that had more go in `repeated`.
std::vector<Node> latest_of_each(std::vector<Node> reports, std::vector<std::string>& repeated);

// Nodes of the same hardware, which should behave alike.
struct Peers {
  std::string hardware;
  int gpus = 0;
  std::vector<Node*> nodes{};
};

// The largest group first.
std::vector<Peers> group_by_hardware(std::vector<Node>& nodes);

// Where nodes differ from most of their peers. These leave `group` for the caller to set.
std::vector<Difference> differences_in_setup(const Peers& peers);
std::vector<Difference> differences_in_speed(const Peers& peers,
                                             const std::vector<MeasurementKind>& kinds);

}  // namespace p2pdoctor::fleet
