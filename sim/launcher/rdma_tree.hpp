#pragma once

#include <filesystem>

#include "description.hpp"

namespace sim {

// Writes the NICs' ports, the peermem module and the limit on locked memory.
void write_rdma_tree(const Description& machine, const std::filesystem::path& root);

// Lets the tree show this process and its ancestors as they really are.
void link_real_processes(const std::filesystem::path& root);

}  // namespace sim
