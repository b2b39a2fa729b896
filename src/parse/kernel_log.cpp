#include "parse/kernel_log.hpp"

#include <array>
#include <cstdlib>

#include "base/text.hpp"

namespace p2pdoctor::parse {
namespace {

std::optional<BusId> device_named_in(std::string_view text) {
  static const Pattern full(R"(\b([0-9A-Fa-f]{4,8}:[0-9A-Fa-f]{2}:[0-9A-Fa-f]{2}(?:\.[0-7])?)\b)");
  static const Pattern after_word(R"(device[ =]\\?\[?)" + bus_id_group);
  std::string id;
  return after_word.find(text, id) || full.find(text, id) ? BusId::parse(id) : std::nullopt;
}

bool read_xid(const Line& line, Machine& machine) {
  constexpr int recovery_action = 154;
  static const Pattern xid(R"((S?)Xid \((?:PCI:)?([0-9A-Fa-f:.]+)[^)]*\): (\d+))");
  static const Pattern earlier(R"(caused by previous Xid (\d+))");
  std::string switch_mark;
  std::string id;
  int code = 0;
  if (!contains(line.text, "Xid") || !xid.find(line.text, switch_mark, id, code)) return false;
  const auto says = [&](const char* words) { return contains(line.text, words); };
  // Each SXid is followed by lines of detail with the same number, which do not say how grave it
  // was.
  if (!switch_mark.empty() && (says("Severity 0") || says("Data {"))) return true;
  if (code == recovery_action && says("to 0x0 (None)")) return true;
  const EventKind kind = says("Non-fatal") || says("Nonfatal") ? EventKind::nvlink_nonfatal
                         : switch_mark.empty()                 ? EventKind::xid
                                                               : EventKind::sxid;
  // A channel torn down after another fault names it, and that line may be all that was kept.
  const bool echo = earlier.find(line.text, code);
  machine.record({.kind = kind,
                  .device = BusId::parse(id),
                  .code = code,
                  .evidence = line.evidence(),
                  .echo = echo});
  return true;
}

bool read_iommu_fault(const Line& line, Machine& machine) {
  // Markdown eats underscores and brackets, and terminals wrap the line.
  static const Pattern amd(R"(IO\\?_?PAGE\\?_?FAULT)");
  static const Pattern intel(
      R"(DMA (?:Read|Write)[^\]]{0,24}\]? Request device|Request device \S+ (?:PASID \S+ )?fault addr)");
  static const Pattern address(R"((?:address=|fault addr )(?:0x)?([0-9a-f]+))");
  const bool by_amd = contains(line.text, "FAULT") && amd.find(line.text);
  if (!by_amd && !(contains(line.text, "Request device") && intel.find(line.text))) return false;
  Event event{.kind = EventKind::iommu_fault,
              .device = device_named_in(line.text),
              .evidence = line.evidence()};
  if (std::string hex; address.find(line.text, hex)) {
    event.address = std::strtoull(hex.c_str(), nullptr, 16);
  }
  machine.record(event);
  machine.system.cpu_vendor.set_if_unknown(by_amd ? "amd" : "intel", event.evidence);
  return true;
}

bool read_message(const Line& line, Machine& machine) {
  struct Message {
    std::string_view fragment;
    EventKind kind;
    bool from_module = false;  // where others report the same kind
  };
  // From Linux's pcie/aer.c and NVIDIA's open kernel modules.
  static constexpr std::array<Message, 13> messages{{
      {"PCIe Bus Error: severity=Correct", EventKind::aer_correctable},
      {"PCIe Bus Error: severity=Uncorrect", EventKind::aer_uncorrectable},
      {"] ACSViol", EventKind::acs_violation},
      {"fallen off the bus", EventKind::gpu_lost},
      {"NV_ERR_GPU_IS_LOST", EventKind::gpu_lost},
      {"RmInitAdapter failed!", EventKind::init_failed},
      {"NVRM: API mismatch", EventKind::version_mismatch, true},
      {"Links failed to train", EventKind::nvlink_failed},
      {"P2P is marked unsupported with MIG", EventKind::mig_refusal},
      {"IOMMU mapping failed from GPU", EventKind::iommu_fault, true},
      {"is not large enough to map FB size", EventKind::bar_failed},
      {"NVRM: BAR1 is 0M", EventKind::bar_failed},
      {"This PCI I/O region assigned to your NVIDIA device is invalid", EventKind::bar_failed},
  }};
  for (const Message& message : messages) {
    if (!contains(line.text, message.fragment)) continue;
    machine.record({.kind = message.kind,
                    .device = device_named_in(line.text),
                    .evidence = line.evidence(),
                    .from_module = message.from_module});
    return true;
  }
  return false;
}

bool read_boot_fact(const Line& line, System& system) {
  static const Pattern version(R"(Linux version (\d+\.\d+\S*))");
  static const Pattern cmdline(
      R"((?:Kernel command line: |Command line: (?:BOOT_IMAGE=|root=|initrd=))(.*))");
  std::string value;
  if (contains(line.text, "Linux version") && version.find(line.text, value)) {
    system.kernel.set(value, line.evidence());
    if (contains(line.text, "aarch64")) system.architecture.set("aarch64", line.evidence());
  } else if (contains(line.text, "ommand line: ") && cmdline.find(line.text)) {
    constexpr std::string_view label = "ommand line: ";
    system.cmdline.set(std::string(trim(line.text.substr(line.text.find(label) + label.size()))),
                       line.evidence());
  } else if (contains(line.text, "iommu: Default domain type: Passthrough")) {
    system.iommu_default.set("identity", line.evidence());
  } else if (contains(line.text, "Hypervisor detected: ")) {
    system.guest.set(true, line.evidence());
  } else if (contains(line.text, "Booting paravirtualized kernel on bare hardware")) {
    system.guest.set(false, line.evidence());
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool read_kernel_line(const Line& line, Machine& machine) {
  return read_xid(line, machine) || read_iommu_fault(line, machine) ||
         read_message(line, machine) || read_boot_fact(line, machine.system) ||
         read_module_version(line, machine.driver);
}

bool read_module_version(const Line& line, DriverInfo& driver) {
  static const Pattern module(
      R"(NVIDIA UNIX (Open )?(?:\S+ )?Kernel Module(?: for \S+)? +(\d+\.\d+(?:\.\d+)?))");
  std::string open;
  std::string version;
  if (!contains(line.text, "NVIDIA UNIX") || !module.find(line.text, open, version)) return false;
  driver.version.set(version, line.evidence());
  driver.flavour.set(open.empty() ? "proprietary" : "open", line.evidence());
  return true;
}

void read_registry_keys(std::string_view keys, const Evidence& from, DriverInfo& driver) {
  static const Pattern key(R"((\w+) *= *(\w+))");

  std::string name;
  std::string value;
  while (key.take(keys, name, value)) {
    if (name != "pci") put_setting(driver.parameters, {name, value, from});
  }
}

}  // namespace p2pdoctor::parse
