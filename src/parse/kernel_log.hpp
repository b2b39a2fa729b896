#pragma once

#include <string_view>

#include "model/inventory/machine.hpp"
#include "parse/pattern.hpp"

namespace p2pdoctor::parse {

// Records what one line of dmesg, the journal, syslog or /dev/kmsg says, whatever its prefix.
// Returns whether it said anything.
bool read_kernel_line(const Line& line, Machine& machine);

// The "NVRM version:" line of /proc/driver/nvidia/version, or the module's greeting in the log.
bool read_module_version(const Line& line, DriverInfo& driver);

// Keys in the form of RegistryDwords: "ForceP2P=0x11;RMPcieP2PType=1".
void read_registry_keys(std::string_view keys, const Evidence& from, DriverInfo& driver);

}  // namespace p2pdoctor::parse
