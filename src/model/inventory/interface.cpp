#include "model/inventory/interface.hpp"

#include <algorithm>

namespace p2pdoctor {
namespace {

// Empty for one like lo's, which every host has.
std::string address_in(const std::string& id) {
  const std::string rest = id.substr(id.find('/') + 1);
  const std::string address = rest.substr(0, rest.find('@'));
  return address.find_first_not_of("0:") == std::string::npos ? "" : address;
}

std::string host_in(const std::string& id) { return id.substr(id.find('@', id.find('/')) + 1); }

}  // namespace

NetworkInterface NetworkInterface::of(const std::string& host, const std::string& name,
                                      const std::string& address) {
  return {name, name + "/" + address + "@" + host};
}

bool is_among(const std::string& id, const std::vector<NetworkInterface>& present) {
  return address_in(id).empty() || std::ranges::any_of(present, [&](const NetworkInterface& each) {
           return address_in(each.id) == address_in(id);
         });
}

std::vector<NetworkInterface> own_interfaces(const std::vector<std::string>& ids,
                                             const std::string& host,
                                             const std::vector<NetworkInterface>& present) {
  std::vector<NetworkInterface> own;
  for (const std::string& id : ids) {
    const std::string name = interface_named_in(id);
    std::vector<NetworkInterface> same = present;
    std::erase_if(same, [&](const NetworkInterface& each) {
      return address_in(id).empty() || address_in(each.id) != address_in(id);
    });
    // A bond shares its address with its ports.
    const bool is_renamed =
        !same.empty() && std::ranges::count(same, name, &NetworkInterface::name) == 0;
    if (!same.empty() || host_in(id) == host) own.push_back({is_renamed ? same[0].name : name, id});
  }
  return own;
}

}  // namespace p2pdoctor
