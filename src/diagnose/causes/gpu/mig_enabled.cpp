#include "diagnose/cause.hpp"
#include "diagnose/refusal.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_mig(const Case& facts, Findings& out) {
  const auto logged = facts.machine.events_of(EventKind::mig_refusal);
  const auto is_split = [](const Gpu& gpu) {
    return gpu.mig.is(true) || contains(gpu.name.value_or(""), " MIG ");
  };
  if (std::ranges::none_of(facts.machine.gpus, is_split) && (logged.empty() || !facts.pasted()))
    return;
  const std::string summary =
      "MIG splits a GPU into isolated instances, which have no P2P. Programs that expect several "
      "whole GPUs fail or copy through the host.";
  Draft& draft = facts.machine.observed.empty()
                     ? out.info(Confidence::confirmed, weight::strong + 2, summary)
                     : out.error(Confidence::likely, weight::strong + 10, summary);
  draft.on(where(facts.all, [&](const Pair& pair) { return partitioned(facts.machine, pair); }))
      .because(logged)
      .settled_by("nvidia-smi -L");
  for (const Gpu& gpu : facts.machine.gpus) {
    if (is_split(gpu))
      draft.on(gpu).because(gpu.mig.known() ? gpu.mig.evidence() : gpu.name.evidence(),
                            fmt::format("MIG is on for GPU {}", gpu.index));
  }
}

}  // namespace

Cause mig_enabled() {
  return {
      .id = "mig-enabled",
      .title = "MIG is on",
      .explanation =
          "Multi-Instance GPU isolates its instances, and the driver refuses P2P for a GPU in "
          "that mode before any other check. NCCL jobs across instances fail. This is a limit "
          "by design.",
      .speaks_for = {"MIG M. is Enabled in nvidia-smi, or `nvidia-smi -L` lists MIG devices"},
      .speaks_against = {"MIG M. is Disabled or N/A"},
      .fixes = {{"Use whole GPUs for jobs that need several.",
                 "The job needs GPUs that have MIG off.", "Nothing to undo.", Aim::workaround},
                {"Note the instances in `nvidia-smi -L`, stop their programs, and turn MIG off: "
                 "`sudo nvidia-smi mig -i INDEX -dci; sudo nvidia-smi mig -i INDEX -dgi; sudo "
                 "nvidia-smi -i INDEX -mig 0`. If the mode stays pending, reboot.",
                 "Everyone's instances on that GPU are destroyed. The GPU may be reset, so "
                 "monitors such as DCGM must stop too.",
                 "`sudo nvidia-smi -i INDEX -mig 1`, then `sudo nvidia-smi mig -i INDEX -cgi "
                 "PROFILES -C`."}},
      .sources = {"NVIDIA/open-gpu-kernel-modules, p2p_caps.c", "pytorch/pytorch issue 131667",
                  "NVIDIA/open-gpu-kernel-modules, ctrl2080gpu.h", "NVML, nvmlDeviceSetMigMode"},
      .detect = detect_mig};
}

}  // namespace p2pdoctor::diagnose
