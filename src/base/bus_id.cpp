#include "base/bus_id.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace p2pdoctor {

std::optional<BusId> BusId::parse(std::string_view text) {
  // From the right, since the domain may be missing. So may the function.
  std::array<unsigned, 4> parts{};
  std::size_t unread = text.find('.') == std::string_view::npos ? 3 : 4;
  while (!text.empty()) {
    const auto separator = std::ranges::find_if(text.rbegin(), text.rend(),
                                                [](char c) { return c == ':' || c == '.'; });
    const std::string_view piece(separator.base(), text.end());
    text.remove_suffix(std::min(piece.size() + 1, text.size()));
    if (piece.empty()) continue;
    const auto number = to_integer(piece, 16);
    if (!number || *number < 0 || *number > 0xffffffff || unread == 0) return std::nullopt;
    parts.at(--unread) = static_cast<unsigned>(*number);
  }
  if (unread > 1 || parts[1] > 0xff || parts[2] > 0x1f || parts[3] > 7) return std::nullopt;
  return BusId{parts[0], parts[1], parts[2], parts[3]};
}

std::string BusId::text() const {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

}  // namespace p2pdoctor
