#pragma once

#include <string>
#include <vector>

namespace p2pdoctor {

// A network interface. Its id is "NAME/ADDRESS@HOST", since neither its hardware address nor its
// host's name lasts: a pod gets a new address each time, and a container a name of its own.
struct NetworkInterface {
  std::string name{};
  std::string id{};

  static NetworkInterface of(const std::string& host, const std::string& name,
                             const std::string& address);
};

// Those of the stored ids that are this host's, by its name or by the address of an interface that
// is present. They need not be in sight: a container has a network of its own.
std::vector<NetworkInterface> own_interfaces(const std::vector<std::string>& ids,
                                             const std::string& host,
                                             const std::vector<NetworkInterface>& present);

// Whether one of them has its hardware address, or it has none to tell it by.
bool is_among(const std::string& id, const std::vector<NetworkInterface>& present);

inline std::string interface_named_in(const std::string& id) { return id.substr(0, id.find('/')); }

}  // namespace p2pdoctor
