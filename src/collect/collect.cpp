#include "collect/collect.hpp"

#include <unistd.h>

#include <array>

#include "base/environment.hpp"
#include "base/time.hpp"

namespace p2pdoctor::collect {
namespace {

Machine inspect_to(const Root& root, Depth depth) {
  Machine machine;
  machine.host = environment_variable("P2PDOCTOR_HOST");
  if (machine.host.empty()) machine.host = host_name(root);
  machine.time = utc_now();
  root.read_into(machine.system.boot_id, "/proc/sys/kernel/random/boot_id");
  root.read_into(machine.driver.version, "/sys/module/nvidia/version");
  if (!machine.driver.version.known() || depth == Depth::full)
    read_driver_version(root, machine.driver);
  read_driver_files(root, machine);
  read_surroundings(root, machine.system);
  read_nics(root, depth, machine);
  read_pci_tree(root, depth, machine);
  return machine;
}

}  // namespace

Machine inspect_briefly(const Root& root) { return inspect_to(root, Depth::quick); }

Machine inspect(const Root& root) {
  Machine machine = inspect_to(root, Depth::full);
  read_system(root, machine);

  if (!machine.nics.empty()) read_memlock_limit(root, machine.system);
  return machine;
}

std::string host_name(const Root& root) {
  if (std::string name = root.text("/proc/sys/kernel/hostname"); !name.empty()) return name;
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace p2pdoctor::collect
