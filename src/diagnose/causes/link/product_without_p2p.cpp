#include "diagnose/cause.hpp"
#include "diagnose/refusal.hpp"
#include "diagnose/tables/products.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_product(const Case& facts, Findings& out) {
  const auto lacks = [&](const Pair& pair) { return product_lacks_p2p(facts.machine, pair); };
  // If the driver offers P2P on any such pair, it is patched or wrong, and the product decides
  // nothing.
  if (!where(facts.claimed, lacks).empty()) return;
  const Pairs pairs = where(facts.all, lacks);
  const Pairs refused = where(facts.refused, lacks);
  for (const Gpu* gpu : facts.gpus_of(pairs)) {
    const Product* product = product_of(*gpu);
    if (!product || !product->lacks_pcie_p2p()) continue;
    const bool asked = facts.shows(Symptom::unavailable) || facts.shows(Symptom::slow);
    if (pairs.empty() && !asked) return;
    Draft& draft = out.info(
        !refused.empty() ? Confidence::confirmed
        : asked          ? Confidence::likely
                         : Confidence::possible,
        asked ? weight::strong : weight::aside + 5,
        fmt::format("The {} has {}, by design. Copies between the GPUs go through the host: "
                    "correct, but with more latency and less bandwidth.",
                    *gpu->name,
                    product->peering == Peering::bridge_only ? "P2P only over an NVLink bridge"
                                                             : "no P2P"));
    draft.on(pairs)
        .on(*gpu)
        .because(gpu->name, *gpu->name)
        .because({std::string(product->source), {}, "the product's limit"});
    if (!refused.empty())
      draft.because(refused.front()->claimed, "refuses " + refused.front()->label());
    if (refused.empty() && asked) draft.settled_by(command::claims);
    return;
  }
  const Pairs unnamed = where(unexplained_refusals(facts), [&](const Pair& pair) {
    return refusal_status(pair).is(P2pStatus::gpu) ||
           (!facts.machine.gpu(pair.from).name.known() && facts.claimed.empty());
  });
  const bool has_model =
      std::ranges::any_of(facts.machine.gpus, [](const Gpu& gpu) { return gpu.name.known(); });
  if (facts.refused.empty() && facts.claimed.empty() && facts.shows(Symptom::unavailable) &&
      !has_model) {
    out.info(Confidence::possible, weight::guess + 5,
             "The program needs P2P that the driver does not offer. Most often the GPUs are a "
             "product without it, as GeForce cards since the RTX 20 series are.")
        .because(facts.machine.events_of(EventKind::cuda_error))
        .settled_by("nvidia-smi -L");
  }
  if (unnamed.empty()) return;
  const Fact<P2pStatus> status = refusal_status(*unnamed.front());
  out.info(status.is(P2pStatus::gpu) ? Confidence::likely : Confidence::possible,
           status.is(P2pStatus::gpu) ? weight::strong : weight::guess + 5,
           "These GPUs may be a product without P2P, as GeForce cards since the RTX 20 series are.")
      .on(unnamed)
      .because(status, "refused by NVML")
      .because(unnamed.front()->claimed, "refuses " + unnamed.front()->label())
      .settled_by("nvidia-smi -L");
}

}  // namespace

Cause product_without_p2p() {
  return {
      .id = "product-without-p2p",
      .title = "The product has no P2P",
      .explanation =
          "GeForce cards since the RTX 20 series have no P2P over PCIe; the RTX 2080 and 3090 "
          "families have it over an NVLink bridge. This is NVIDIA's choice and no fault. CUDA, "
          "PyTorch and NCCL copy through the host instead, which takes about ten times the "
          "latency, and makes cards behind one switch share its uplink. No firmware or kernel "
          "setting changes it.",
      .speaks_for = {"a GeForce RTX card, and the driver refuses every pair",
                     "GNS in `nvidia-smi topo -p2p r`",
                     "the same bandwidth with P2P enabled and disabled"},
      .speaks_against = {"the driver offers P2P on such cards: it is patched, or wrong"},
      .fixes = {{"Leave it: most programs work without P2P.",
                 "Copies between GPUs have more latency and less bandwidth.", "Nothing to undo.",
                 Aim::workaround},
                {"Fit an NVLink bridge where the cards take one, or use professional or "
                 "data-centre cards.",
                 "New hardware.", "Remove it."}},
      .sources =
          {"NVIDIA's forum thread \"Standard nVidia CUDA tests fail with dual RTX 4090 Linux box\"",
           "NVIDIA/nccl issue 1127", "tensorflow/tensorflow issue 24677"},
      .detect = detect_product};
}

}  // namespace p2pdoctor::diagnose
