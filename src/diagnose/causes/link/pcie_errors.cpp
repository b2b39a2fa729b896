#include "diagnose/cause.hpp"
#include "diagnose/error_rates.hpp"
#include "diagnose/tables/xids.hpp"
#include "model/inventory/boot_options.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::diagnose {
namespace {

// A few corrected errors since boot are normal. These counts are well past that.
constexpr std::int64_t many_corrected = 100;
constexpr std::int64_t many_replays = 1000;

struct Signs {
  std::vector<Evidence> grave;
  std::vector<Evidence> mild;
  std::vector<const Gpu*> gpus;
};

void look_at_path(const Case& facts, const Gpu& gpu, Signs& signs) {
  const std::size_t before = signs.grave.size() + signs.mild.size();
  std::vector<std::optional<BusId>> path{gpu.bus_id};
  for (const PciDevice* bridge : pci::ancestors(facts.machine, gpu.bus_id))
    path.emplace_back(bridge->bus_id);
  const auto counted = [](const Fact<std::int64_t>& count, const char* what) {
    return Evidence{count.evidence().source, count.evidence().line,
                    fmt::format("{} {}", *count, what)};
  };
  for (const auto& id : path) {
    const PciDevice* device = facts.machine.device(id);
    if (device && device->aer_uncorrectable.value_or(0) > 0)
      signs.grave.push_back(counted(device->aer_uncorrectable, "uncorrectable errors"));
    if (device && device->aer_correctable.value_or(0) >= many_corrected)
      signs.mild.push_back(counted(device->aer_correctable, "corrected errors"));
  }
  for (const Event& event : facts.machine.events) {
    if (!event.device || !has(path, event.device)) continue;
    if (event.kind == EventKind::aer_uncorrectable) signs.grave.push_back(event.evidence);
    if (event.kind == EventKind::aer_correctable && (facts.pasted() || event.count >= 10))
      signs.mild.push_back(event.evidence);
  }
  if (gpu.pcie_replays.value_or(0) >= many_replays)
    signs.mild.push_back(counted(gpu.pcie_replays, "PCIe replays"));
  if (signs.grave.size() + signs.mild.size() > before) signs.gpus.push_back(&gpu);
}

// Linux takes AER over from the firmware only if it has ASPM, MSI and extended configuration space.
std::vector<std::string> options_that_hide_errors(const Machine& machine) {
  const BootOptions booted(machine.system.cmdline.value_or(""));
  std::vector<std::string> found;
  for (const char* option :
       {"pcie_aspm=off", "pci=noaer", "pci=nommconf", "pci=nomsi", "pcie_ports=compat"}) {
    if (booted.has(option)) found.emplace_back(option);
  }
  return found;
}

void detect_errors(const Case& facts, Findings& out) {
  if (report_error_rates(facts, false, out)) return;
  Signs signs;
  for (const Gpu& gpu : facts.machine.gpus) {
    if (gpu.in_scope) look_at_path(facts, gpu, signs);
  }
  for (const Event* xid : xids_of(facts.machine, XidGroup::pcie))
    signs.grave.push_back(xid->evidence);
  if (const LogMatch* replays = facts.sign({MatchKind::dcgm_replays}))
    signs.mild.push_back(replays->evidence);
  const bool on_gpu_path = !signs.grave.empty() || !signs.mild.empty();
  const bool tree_known = std::ranges::any_of(
      facts.machine.pci, [](const PciDevice& device) { return device.is_gpu() && device.parent; });
  if (!on_gpu_path && !tree_known && facts.pasted()) {
    for (const Event* event : facts.machine.events_of(EventKind::aer_uncorrectable))
      signs.grave.push_back(event->evidence);
    for (const Event* event : facts.machine.events_of(EventKind::aer_correctable))
      signs.mild.push_back(event->evidence);
  }

  const bool complaint =
      facts.troubled() || (facts.shows(Symptom::error) && !facts.blame_lies_elsewhere);
  const std::string summary =
      on_gpu_path ? "The PCIe links to these GPUs report errors."
                  : "A PCIe link reports errors. The text does not show whether it leads to a GPU.";
  const std::string hiding = join(options_that_hide_errors(facts.machine), " and ");
  Draft* draft = nullptr;
  if (signs.grave.empty() && signs.mild.empty()) {
    if (!facts.fails_only_in_bits()) return;
    const std::string record =
        hiding.empty() ? "No PCIe error is on record."
                       : "With " + hiding +
                             ", Linux may not record PCIe errors, so their absence says nothing.";
    draft = &out.error(Confidence::possible, weight::fitting,
                       "Single bits flip on the way, which points to the hardware of the link. " +
                           record)
                 .on(facts.failing);
  } else if (complaint && (facts.transfers_fail() || !signs.grave.empty())) {
    draft = &out.error(on_gpu_path ? Confidence::likely : Confidence::possible,
                       signs.grave.empty() ? weight::fitting + 6 : weight::strong + 6, summary);
  } else {
    const bool telling = on_gpu_path && facts.pasted() && (complaint || !signs.grave.empty());
    draft = &out.warning(telling ? Confidence::likely : Confidence::possible,
                         complaint ? weight::strong + 4 : weight::fitting + 1, summary);
  }
  if (!hiding.empty()) {
    draft->lead_with(
        {"Remove " + hiding +
             " from the kernel command line and reboot. Until then, errors can go unreported, and "
             "no repair can be seen to work.",
         "A reboot. Whatever it was set against can return, such as a flood of errors in the log.",
         "Put it back and reboot.", Aim::test});
  }
  for (const Evidence& evidence : signs.grave) draft->because(evidence);
  for (const Evidence& evidence : signs.mild) draft->because(evidence);
  for (const Gpu* gpu : signs.gpus) draft->on(*gpu);
  draft->because_of_tests(facts.suspects).settled_by(command::kernel_log).settled_by(command::acs);
}

}  // namespace

Cause pcie_errors() {
  return {
      .id = "pcie-errors",
      .title = "A PCIe link makes errors",
      .explanation =
          "A link with a poor signal corrupts packets. Corrected errors are sent again, which "
          "costs speed; uncorrectable ones lose transfers and can drop the GPU from the bus. "
          "Risers, cables, dust and link power management are the usual reasons.",
      .speaks_for = {"AER errors on a GPU or a bridge above it", "a replay count in the thousands",
                     "Xid 32, 167 or 176", "single flipped bits"},
      .speaks_against = {"the errors are on another device's link",
                         "\"AER: enabled\" lines, which are harmless"},
      .fixes =
          {{"If `sudo lspci -vv` shows ASPM enabled in LnkCtl on these links, turn that power "
            "saving off until the next boot, and see whether the errors stop. Note the policy in "
            "brackets in /sys/module/pcie_aspm/parameters/policy, and write `performance` to that "
            "file as root. If that is not permitted, Linux does not control ASPM here.",
            "More power at idle, on every PCIe link.", "Write the old policy back, or reboot.",
            Aim::test},
           {"Keep link power saving (ASPM) off: boot with pcie_aspm.policy=performance. Do not use "
            "pcie_aspm=off, which leaves ASPM as the firmware set it and stops Linux from "
            "reporting the errors.",
            "A reboot, and more power at idle. It does nothing where the firmware keeps control of "
            "ASPM, or beside pcie_aspm=off.",
            "Remove the option and reboot.", Aim::repair, "pcie_aspm.policy=performance"},
           {"If ASPM stays enabled, turn it off in the firmware setup.",
            "A reboot, and more power at idle.", "Restore the setting."},
           {"With the machine off and unplugged, reseat the card, and replace its riser or cable.",
            "Downtime.", "Nothing to undo."},
           {"Set the slot one PCIe generation lower in the firmware setup.",
            "A reboot, and half the bandwidth.", "Restore the setting."}},
      .sources = {"Linux, drivers/pci/pcie/aer.c", "NVIDIA/DCGM, the pcie plugin",
                  "Linux, drivers/pci/pcie/aspm.c and drivers/acpi/pci_root.c"},
      .detect = detect_errors};
}

}  // namespace p2pdoctor::diagnose
