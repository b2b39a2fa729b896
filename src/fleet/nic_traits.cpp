#include <fmt/format.h>

#include <map>

#include "base/text.hpp"
#include "diagnose/compare/baseline.hpp"
#include "fleet/traits.hpp"

namespace p2pdoctor::fleet {
namespace {

// The NICs that have each value. A card is listed once, however many ports it has.
using NicsByWord = std::map<std::string, std::vector<std::string>>;

// "400 Gb/s" if all agree, else "100 Gb/s on 1 NIC, 400 Gb/s on 7 NICs". Names are no part of the
// value, since they can differ between equal nodes.
Trait of_each_nic(const NicsByWord& nics_with) {
  if (nics_with.empty()) return {};
  if (nics_with.size() == 1) return {nics_with.begin()->first};
  const auto rarest = std::ranges::min_element(
      nics_with, {}, [](const auto& entry) { return entry.second.size(); });
  std::vector<std::string> parts;
  parts.reserve(nics_with.size());
  for (const auto& [word, names] : nics_with)
    parts.push_back(fmt::format("{} on {}", word, count_of(names.size(), "NIC")));
  // Where a node has cards of several kinds, the rarest need not be the odd one.
  const bool stands_alone = nics_with.size() == 2 && rarest->second.size() == 1;
  const std::string value = join(parts, ", ");
  const auto& other = rarest == nics_with.begin() ? *nics_with.rbegin() : *nics_with.begin();
  return {value, stands_alone
                     ? fmt::format("{} on {}, {} on {}", rarest->first, rarest->second.front(),
                                   other.first, count_of(other.second.size(), "other"))
                     : value};
}

}  // namespace

Trait nic_ports_of(const Machine& machine) {
  const auto active = diagnose::active_ports(machine);
  if (!active) return {};
  std::vector<std::string> others;
  for (const Nic& nic : machine.nics) {
    if (nic.inactive()) others.push_back(fmt::format("{} {}", nic.name, name_of(*nic.state)));
  }
  const std::string value = fmt::format("{} active", *active);
  return {value, others.empty() ? "" : fmt::format("{} ({})", value, join(others, ", "))};
}

Trait nic_rates_of(const Machine& machine) {
  NicsByWord nics_with;
  for (const Nic& nic : machine.nics) {
    if (nic.active() && nic.rate.known())
      add_once(nics_with[fmt::format("{} Gb/s", *nic.rate)], nic.name);
  }
  return of_each_nic(nics_with);
}

Trait nic_firmware_of(const Machine& machine) {
  NicsByWord nics_with;
  for (const Nic& nic : machine.nics) {
    if (!nic.firmware.empty()) add_once(nics_with[nic.firmware], nic.name);
  }
  return of_each_nic(nics_with);
}

Trait peermem_of(const Machine& machine) {
  const Fact<bool>& peermem = machine.system.peermem;
  return {!peermem.known() ? "" : *peermem ? "loaded" : "not loaded"};
}

}  // namespace p2pdoctor::fleet
