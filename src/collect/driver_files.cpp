#include <array>

#include "base/text.hpp"
#include "collect/collect.hpp"
#include "parse/kernel_log.hpp"

namespace p2pdoctor::collect {

void read_driver_version(const Root& root, DriverInfo& driver) {
  const std::string file = "/proc/driver/nvidia/version";
  const std::string text = root.text(file);
  parse::read_module_version({std::string_view(text).substr(0, text.find('\n')), file, 1}, driver);
}

// The files under /proc/driver/nvidia/gpus are left alone: reading them takes the driver's lock,
// and the supervisor must not wait on a driver that is stuck.
void read_driver_files(const Root& root, Machine& machine) {
  constexpr std::array relevant{"EnableGpuFirmware", "EnableResizableBar", "NvLinkDisable",
                                "EnablePCIERelaxedOrderingMode", "DmaRemapPeerMmio"};
  const std::string params_file = "/proc/driver/nvidia/params";
  const std::string params = root.text(params_file);
  int number = 0;
  for (const auto line : split(params, "\n")) {
    const Evidence from = parse::Line{line, params_file, ++number}.evidence();
    const auto name = line.substr(0, line.find(':'));
    const auto value = trim(line.substr(std::min(line.size(), name.size() + 1)));
    if (name.starts_with("RegistryDwords")) {
      parse::read_registry_keys(value, from, machine.driver);
    } else if (has(relevant, name)) {
      machine.driver.parameters.push_back({std::string(name), std::string(value), from});
    }
  }
}

}  // namespace p2pdoctor::collect
