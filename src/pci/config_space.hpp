#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "model/inventory/pci_device.hpp"

namespace p2pdoctor::pci {

// Request redirect, completion redirect and egress control: the bits that Linux's p2pdma tests.
// Source validation alone sends nothing astray.
constexpr int acs_redirect_bits = 0x2c;

inline bool redirects(const PciDevice& device) {
  return (device.acs_control.value_or(0) & acs_redirect_bits) != 0;
}

// Fills in what the bytes show. A user without root gets 64 bytes, and `lspci -xxx` gives 256:
// ACS lies beyond both, and then stays unknown.
void decode_config(std::string_view bytes, const Evidence& from, PciDevice& device);

// Where the ACS control word is.
std::optional<std::size_t> acs_control_offset(std::string_view bytes);

// 4 for 16 GT/s.
std::optional<int> generation_of(double gigatransfers);

// One direction in GB/s, after line coding and before packet overhead.
double link_rate(int generation, int width);

}  // namespace p2pdoctor::pci
