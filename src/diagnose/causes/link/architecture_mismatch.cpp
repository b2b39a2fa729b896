#include "diagnose/cause.hpp"
#include "diagnose/refusal.hpp"
#include "diagnose/tables/products.hpp"

namespace p2pdoctor::diagnose {
namespace {

std::string chip_of(const Gpu& gpu) {
  const Product* product = product_of(gpu);
  return fmt::format("{} ({})", gpu.name.value_or(fmt::format("GPU {}", gpu.index)),
                     product && !product->die.empty() ? product->die : architecture_of(gpu));
}

void detect_mismatch(const Case& facts, Findings& out) {
  const auto unlike = [&](const Pair& pair) { return different_chips(facts.machine, pair); };
  // Cards that are not in our table still show it, if refusals follow their names.
  const auto named_apart = [&](const Pair& pair) {
    const auto& from = facts.machine.gpu(pair.from).name;
    const auto& to = facts.machine.gpu(pair.to).name;
    return from.known() && to.known() && *from != *to;
  };
  const Pairs& claimed = facts.claimed;
  Pairs pairs =
      where(facts.all, [&](const Pair& pair) { return unlike(pair) && !pair.claimed.is(true); });
  const bool in_table = !pairs.empty();
  if (!in_table && where(claimed, named_apart).empty()) pairs = where(facts.refused, named_apart);
  if (pairs.empty()) return;

  const Pairs refused = where(pairs, [](const Pair& pair) { return pair.claimed.is(false); });
  const bool follows_model = !refused.empty() && !claimed.empty();
  const Pair& example = refused.empty() ? *pairs.front() : *refused.front();
  const Gpu& from = facts.machine.gpu(example.from);
  const Gpu& to = facts.machine.gpu(example.to);
  const double rank = follows_model                        ? weight::strong + 5
                      : !facts.shows(Symptom::unavailable) ? weight::aside + 4
                      : in_table                           ? weight::strong - 3
                                                           : weight::fitting;
  Draft& draft =
      out.info(in_table && !refused.empty() ? Confidence::confirmed
               : in_table || follows_model  ? Confidence::likely
                                            : Confidence::possible,
               rank,
               fmt::format("P2P needs two GPUs with the same chip, and the {} and the {} differ. "
                           "Their copies go through the host: correct, but slower.",
                           chip_of(from), chip_of(to)));
  draft.on(pairs)
      .because(from.name, from.name.value_or(""))
      .because(to.name, to.name.value_or(""))
      .because(example.claimed, "refuses " + example.label());
  if (follows_model) draft.because(claimed.front()->claimed, "offers " + claimed.front()->label());
}

}  // namespace

Cause architecture_mismatch() {
  return {.id = "architecture-mismatch",
          .title = "The GPUs have different chips",
          .explanation =
              "The driver pairs GPUs over PCIe only if they have the same architecture and the "
              "same die. An AD102 and an AD104 cannot peer, though both have compute capability "
              "8.9. This is a limit by design: their copies go through the host, with more latency "
              "and less bandwidth.",
          .speaks_for = {"the refusals follow the model and not the slot",
                         "different compute capabilities or dies"},
          .speaks_against = {"two cards of one model are refused too"},
          .fixes = {{"Give each job GPUs of one model, with CUDA_VISIBLE_DEVICES.",
                     "A job uses fewer GPUs.", "Put the variable back as it was.", Aim::workaround},
                    {"Use cards with the same chip.", "New hardware.", "Put the old card back."}},
          .sources = {"NVIDIA/open-gpu-kernel-modules, p2p_caps.c",
                      "aikitoria/open-gpu-kernel-modules issue 13"},
          .detect = detect_mismatch};
}

}  // namespace p2pdoctor::diagnose
