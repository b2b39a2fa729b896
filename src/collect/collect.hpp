#pragma once

#include <string>

#include "collect/root.hpp"
#include "model/inventory/machine.hpp"

namespace p2pdoctor::collect {

// All that can be learnt without loading the driver, but for the kernel log.
Machine inspect(const Root& root);

// The part that decides whether a stored verdict still holds: boot, driver version, PCI tree, NICs
// and surroundings. It reads no file that could wake a GPU or wait on its driver.
Machine inspect_briefly(const Root& root);

enum class Depth { quick, full };
void read_nics(const Root& root, Depth depth, Machine& machine);  // before the PCI tree
void read_memlock_limit(const Root& root, System& system);
void read_pci_tree(const Root& root, Depth depth, Machine& machine);
std::vector<Reading> read_aer_counters(const Root& root, const Machine& machine);
void read_surroundings(const Root& root, System& system);  // the container and the environment
void read_system(const Root& root, Machine& machine);
void read_boot_loader(const Root& root, Machine& machine);
void read_driver_version(const Root& root, DriverInfo& driver);
void read_driver_files(const Root& root, Machine& machine);

// Replaces the events that came from the log, so it may be called again after probing. Returns
// whether the log could be read.
bool read_kernel_log(const Root& root, Machine& machine);

// The versions of PyTorch, NCCL and vLLM that the user's Python would find.
void read_packages(System& system);
std::vector<std::string> python_folders();  // where it looks, in its order

// The libnccl.so.2 that the user's job would load; empty if there is none.
std::string find_nccl(const Root& root);

std::string pci_folder(const BusId& bus_id);
std::string host_name(const Root& root);

}  // namespace p2pdoctor::collect
