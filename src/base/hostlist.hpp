#pragma once

// Lists of hosts as Slurm, pdsh and clush write them: "node[001-040,043],login1".

#include <string>
#include <string_view>
#include <vector>

namespace p2pdoctor {

constexpr std::size_t max_hosts = 200'000;

// Each host once, in the order given. Commas or white space part the items. Throws InputError.
std::vector<std::string> from_hostlist(std::string_view list);

// The list of as many hosts as fit in about `width` bytes, then " and 12 more".
std::string to_hostlist(std::vector<std::string> hosts, std::size_t width = std::string::npos);

// The order of a list, in which node9 comes before node10.
bool host_before(std::string_view a, std::string_view b);

}  // namespace p2pdoctor
