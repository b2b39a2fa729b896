#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_fabric(const Case& facts, Findings& out) {
  const auto not_ready = facts.events(EventKind::cuda_error, {802});
  const auto service = facts.machine.events_of(EventKind::fabric_failed);
  const auto multicast = facts.machine.events_of(EventKind::nvls_failed);
  std::vector<const Gpu*> waiting;
  for (const Gpu& gpu : facts.machine.gpus) {
    if (gpu.in_scope && gpu.fabric_ready.is(false) && gpu.verdict != GpuVerdict::ok)
      waiting.push_back(&gpu);
  }
  const bool has_switch = std::ranges::any_of(facts.machine.pci, &PciDevice::is_nvswitch) ||
                          std::ranges::any_of(facts.machine.gpus, &Gpu::on_baseboard);

  Draft* draft = nullptr;
  if (!not_ready.empty() || !waiting.empty() || (!service.empty() && has_switch)) {
    draft = &out.error(
        !not_ready.empty() && !service.empty() ? Confidence::confirmed : Confidence::likely,
        weight::direct + 3,
        "The NVSwitch fabric is not set up. Fabric Manager is missing, stopped, or not at the "
        "driver's version.");
  } else if (const auto& probed = facts.machine.multicast; probed && probed->result.failed()) {
    draft =
        &out.error(Confidence::likely, weight::direct,
                   "The driver offers multicast, and cannot set it up. That happens when Fabric "
                   "Manager is restarted without a reset of the GPUs.")
             .because({"test", {}, probed->result.description()});
  } else if (facts.cured_by(nccl::multicast)) {
    draft = &out.error(Confidence::likely, weight::direct,
                       "NCCL fails with the NVSwitch's multicast, and passes without it. Fabric "
                       "Manager sets that up.")
                 .because_of_nccl(facts.nccl.value());
  } else if (!multicast.empty()) {
    draft = &out.error(Confidence::likely, weight::strong + 5,
                       "NCCL cannot set up multicast on the NVSwitch. That happens when Fabric "
                       "Manager is restarted without a reset of the GPUs.");
  } else if (!service.empty()) {
    draft = &out.warning(
        Confidence::possible, weight::strong,
        "Fabric Manager fails to start. That matters only on a machine with NVSwitch.");
  } else {
    return;
  }
  draft->because(not_ready)
      .because(service)
      .because(multicast)
      .settled_by("systemctl status nvidia-fabricmanager")
      .settled_by(command::query);
  for (const Gpu* gpu : waiting)
    draft->on(*gpu).because(gpu->fabric_ready,
                            fmt::format("GPU {} has not joined the fabric", gpu->index));
}

}  // namespace

Cause fabric_manager() {
  return {
      .id = "fabric-manager",
      .title = "Fabric Manager has not set up the NVSwitch",
      .explanation =
          "On a machine with NVSwitch, a service must configure the switches before CUDA can "
          "start. Its version must equal the driver's. If it is restarted while the GPUs keep "
          "their state, NCCL's multicast fails until they are reset.",
      .speaks_for = {"CUDA error 802, \"system not yet initialized\"",
                     "a fabric state other than Completed", "a CUDA failure in NCCL's nvls.cc",
                     "the multicast probe fails"},
      .speaks_against = {"the machine has no NVSwitch"},
      .fixes = {{"If CUDA starts and only NCCL's multicast fails, set NCCL_NVLS_ENABLE=0.",
                 "Slower collectives.", "Unset the variable.", Aim::workaround},
                {"Run `systemctl status nvidia-fabricmanager`, and compare `nv-fabricmanager -v` "
                 "with the driver's version.",
                 "None.", "Nothing to undo.", Aim::test},
                {"If it is missing or differs, install it at exactly the driver's version, with "
                 "nvlsm and the ib_umad module on B200 and later. Stop all GPU programs, and run "
                 "`sudo systemctl enable --now nvidia-fabricmanager`.",
                 "GPU jobs stop. The package manager may offer to change the driver too: read its "
                 "list first.",
                 "`sudo systemctl disable --now nvidia-fabricmanager`, and put the packages back "
                 "as they were."},
                {"If it has been restarted, reboot. Another restart without a reset of the GPUs "
                 "does not help.",
                 "Every job on the machine stops.", "Nothing to undo."}},
      .sources =
          {"cuda.h, CUDA_ERROR_SYSTEM_NOT_READY", "nvml.h, nvmlGpuFabricInfo_t",
           "NVIDIA/nccl, transport/nvls.cc, and its issues 976 and 1488",
           "siderolabs/extensions pull request 717, which quotes the Fabric Manager user guide"},
      .detect = detect_fabric};
}

}  // namespace p2pdoctor::diagnose
