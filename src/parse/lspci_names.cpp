#include "parse/lspci_names.hpp"

#include "base/text.hpp"
#include "pci/config_space.hpp"

namespace p2pdoctor::parse {

void note_lspci_name(std::string_view description, const Line& line, PciDevice& device,
                     Notes& notes) {
  static const Pattern ids(R"((?:^|\[)([0-9a-f]{4}):([0-9a-f]{4})(?:\]|$| ))");
  static const Pattern unnamed(R"(Device ([0-9a-f]{4})\b)");
  static const Pattern nvidia(R"((?i:NVIDIA) Corporation (.*?)(?: \[10de:| \(rev | \(prog-if|$))");
  static const Pattern no_gpu(
      R"((?i)audio|usb|ucsi|nvswitch|switch|bridge|Device (?:1ac2|1af1|22a3))");
  std::string vendor;
  std::string id;
  if (contains(description, ":") && ids.find(description, vendor, id))
    device.vendor = static_cast<int>(to_integer(vendor, 16).value_or(0));
  if (!id.empty() || (contains(description, "Device ") && unnamed.find(description, id)))
    device.device = static_cast<int>(to_integer(id, 16).value_or(0));
  device.name = description.substr(0, std::min<std::size_t>(description.find(" (rev"), 120));

  if (device.class_code == 0x0600 || device.bus_id == BusId{}) {
    if (contains(description, "Intel"))
      notes.facts().system.cpu_vendor.set_if_unknown("intel", line.evidence());
    if (contains(description, "[AMD]"))
      notes.facts().system.cpu_vendor.set_if_unknown("amd", line.evidence());
    for (const auto* emulated : {"440FX", "440BX", "QEMU", "82G33/G31/P35/P31 Express DRAM"}) {
      if (contains(description, emulated))
        notes.facts().system.guest.set_if_unknown(true, line.evidence());
    }
  }
  std::string name;
  if (contains(description, "Corporation") && nvidia.find(description, name))
    device.vendor = nvidia_vendor;
  // The tree form gives no class.
  if (!name.empty() && !device.class_code && device.bus_id.function == 0 && !device.secondary_bus &&
      !no_gpu.find(name))
    device.class_code = 0x0300;
  if (device.is_gpu()) offer_name(notes.facts().ensure_gpu(device.bus_id), name, line.evidence());
}

void note_acs_control(int control, const std::optional<BusId>& bus_id, const Line& line,
                      Notes& notes) {
  const bool redirecting = (control & pci::acs_redirect_bits) != 0;
  if (!bus_id)
    return notes.event(redirecting ? EventKind::acs_redirect : EventKind::acs_clear, line);
  const PciDevice& before = notes.device(*bus_id);
  if (before.acs_control.known() && pci::redirects(before) != redirecting) notes.begin_run();
  Evidence from = line.evidence();
  if (!contains(from.text, bus_id->text())) from.text = bus_id->text() + " " + from.text;
  notes.device(*bus_id).acs_control.set(control, from);
}

}  // namespace p2pdoctor::parse
