#pragma once

#include "fleet/node.hpp"

namespace p2pdoctor::fleet {

// One report for each machine, in the order of a host list. Hosts that had more go in `repeated`.
std::vector<Node> latest_of_each(std::vector<Node> reports, std::vector<std::string>& repeated);

}  // namespace p2pdoctor::fleet
