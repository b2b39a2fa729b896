#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace p2pdoctor {

struct BusId {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned function = 0;

  // Accepts 03:00.0, 0000:03:00.0, 00000000:0A:00.0 and, as Xid lines have it, 0000:68:00.
  static std::optional<BusId> parse(std::string_view text);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool same_bus(const BusId& other) const {
    return domain == other.domain && bus == other.bus;
  }
  auto operator<=>(const BusId&) const = default;
};

}  // namespace p2pdoctor
