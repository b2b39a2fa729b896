#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_order(const Case& facts, Findings& out) {
  // A list of visible devices reorders them on purpose.
  if (facts.variable("CUDA_VISIBLE_DEVICES")) return;
  const Gpu* earlier = nullptr;
  for (const Gpu& gpu : facts.machine.gpus) {
    if (!gpu.cuda_ordinal.known()) continue;
    if (earlier && *gpu.cuda_ordinal < *earlier->cuda_ordinal) {
      Draft& draft = out.info(
          Confidence::confirmed, weight::aside + 2,
          fmt::format(
              "CUDA numbers the GPUs differently from nvidia-smi and this report: GPU {} is CUDA's "
              "device {}. CUDA_VISIBLE_DEVICES may pick another card than you mean.",
              gpu.index, *gpu.cuda_ordinal));
      for (const Gpu* moved : {earlier, &gpu})
        draft.on(*moved).because(
            moved->cuda_ordinal,
            fmt::format("GPU {} is CUDA's device {}", moved->index, *moved->cuda_ordinal));
      return;
    }
    earlier = &gpu;
  }
}

}  // namespace

Cause device_order() {
  return {.id = "device-order",
          .title = "CUDA and nvidia-smi number the GPUs differently",
          .explanation =
              "nvidia-smi numbers GPUs in PCI order, and CUDA puts the fastest first. With "
              "different models the numbers disagree, so a test or a setting lands on the wrong "
              "card. Nothing is broken.",
          .speaks_for = {"one card has different numbers in the two tools"},
          .speaks_against = {"CUDA_VISIBLE_DEVICES chose that order"},
          .fixes = {{"Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or name GPUs by UUID.",
                     "Device 0 may no longer be the fastest, and device numbers in your scripts "
                     "then mean other cards.",
                     "Unset the variable."}},
          .sources = {"CUDA Programming Guide, environment variables"},
          .detect = detect_order};
}

}  // namespace p2pdoctor::diagnose
