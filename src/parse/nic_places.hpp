#pragma once

// Where pasted NICs are in the PCI tree.

#include "parse/notes.hpp"

namespace p2pdoctor::parse {

constexpr int infiniband_class = 0x0207;

// Takes an address from a line that has it beside a NIC's name. Returns whether there was one.
bool read_nic_place(const Line& line, Notes& notes);

// Adds the controllers that only lspci shows, and a path from each NIC to the GPUs under its
// switch. The GPUs must have been identified.
void place_nics(Machine& machine);

}  // namespace p2pdoctor::parse
