#include "supervise/protocol.hpp"

#include <algorithm>

#include "base/json_fields.hpp"

namespace p2pdoctor::probe {

// On RoCE the kernel must find a route to the address, which is surest for v2 with IPv4.
NicSlot slot_of(const Nic& nic) {
  const auto best = std::ranges::max_element(nic.gids, {}, [](const Gid& gid) {
    return std::pair(gid.address.starts_with("0000:0000:0000:0000:0000:ffff:"),
                     gid.type.ends_with("v2"));
  });
  return {nic.name, nic.port.value_or(1), best == nic.gids.end() ? 0 : best->index};
}

std::string to_line(const Request& request) { return dump(encode(request)) + "\n"; }
std::string to_line(const Reply& reply) { return dump(encode(reply)) + "\n"; }

Request request_from(const std::string& line) {
  return decoded<Request>(Json::parse(line, nullptr, false));
}
Reply reply_from(const std::string& line) {
  return decoded<Reply>(Json::parse(line, nullptr, false));
}

}  // namespace p2pdoctor::probe
