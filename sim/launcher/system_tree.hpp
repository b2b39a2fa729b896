#pragma once

#include <filesystem>
#include <string>

#include "description.hpp"

namespace sim {

// Writes what sysfs, procfs and the kernel log would show of this machine.
void write_system_tree(const Description& machine, const std::filesystem::path& root,
                       const std::string& boot_id);

void put_file(const std::filesystem::path& path, const std::string& content);
// A relative link to a folder, which is created if need be.
void link(const std::filesystem::path& target, const std::filesystem::path& name);

}  // namespace sim
