#include "diagnose/cause.hpp"
#include "diagnose/refusal.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_guest(const Case& facts, Findings& out) {
  const Fact<bool>& guest = facts.machine.system.guest;
  const Pairs refused = unexplained_refusals(facts);
  const auto no_tree = facts.machine.events_of(EventKind::pci_tree_missing);
  Draft* draft = nullptr;
  if (!no_tree.empty()) {
    draft =
        &out.error(Confidence::likely, weight::strong + 5,
                   "NCCL finds no PCI tree in sysfs, as happens under WSL2 and some hypervisors.")
             .because(no_tree);
  } else if (facts.in_guest() && facts.may_guess()) {
    draft = &out.explanation(
        Confidence::possible, weight::fitting + 4,
        "In a virtual machine, the host's IOMMU and ACS carry the GPUs' traffic, and the "
        "hypervisor's word is taken untested. They cannot be seen from here.");
    draft->on(facts.suspects).because_of_tests(facts.suspects);
  } else if (facts.in_guest() &&
             (!refused.empty() || (facts.refused.empty() && facts.shows(Symptom::unavailable)))) {
    draft = &out.info(Confidence::likely, weight::strong,
                      "This is a virtual machine, and its hypervisor has not vouched for P2P "
                      "between these GPUs. Copies go through the host: correct, but slower.")
                 .on(refused);
  } else if (!guest.known() && !refused.empty() && facts.claimed.empty() &&
             !refused.front()->under_switch() && !refused.front()->path.is(PathClass::sys)) {
    draft = &out.info(Confidence::possible, weight::guess - 1,
                      "If this is a virtual machine, its hypervisor may not have vouched for P2P.")
                 .on(refused);
  } else {
    return;
  }
  if (facts.in_guest()) draft->because(guest, "a hypervisor is present");
  draft->settled_by(facts.in_guest() ? "on the host: sudo lspci -vvv" : "lscpu");
}

}  // namespace

Cause virtual_machine() {
  return {
      .id = "virtual-machine",
      .title = "The GPUs are in a virtual machine",
      .explanation =
          "A guest sees an invented PCI tree. The driver offers P2P only if the hypervisor "
          "marks the GPUs as one clique, and then takes that untested. The traffic passes the "
          "host's IOMMU, which costs speed. A guest needs ACS and the IOMMU on: never turn "
          "them off for it. WSL2 has no PCI tree at all, which NCCL before 2.10 cannot handle.",
      .speaks_for = {"a hypervisor, and professional cards that are refused or fail",
                     "NCCL cannot find /sys/class/pci_bus"},
      .speaks_against = {"bare metal", "the pairs use NVLink"},
      .fixes = {guard_fix(),
                {"Ask the host's administrator to run `sudo p2pdoctor check` on these GPUs outside "
                 "any guest.",
                 "The guest must give the GPUs up meanwhile.", "Give them back to it.", Aim::test},
                {"If P2P is refused here and verified there, ask for the GPUs to be marked as "
                 "peers; in QEMU, with the same x-nv-gpudirect-clique=N on each. Then run this "
                 "check again before any job.",
                 "A restart of the guest. The driver believes the mark untested, so a wrong one "
                 "turns a refusal into hangs or wrong data.",
                 "Remove the property, and restart the guest."},
                {"Run the job on bare metal, or in a container on it.", "Less isolation.",
                 "Move it back."}},
      .sources = {"NVIDIA/open-gpu-kernel-modules, hypervisor.c",
                  "NCCL user guide, GPU troubleshooting", "NVIDIA/nccl issue 2335"},
      .detect = detect_guest};
}

}  // namespace p2pdoctor::diagnose
