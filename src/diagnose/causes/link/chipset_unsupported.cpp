#include "diagnose/cause.hpp"
#include "diagnose/refusal.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_chipset(const Case& facts, Findings& out) {
  const Pairs refused = unexplained_refusals(facts);
  const Pairs named =
      where(refused, [](const Pair& pair) { return refusal_status(pair).is(P2pStatus::chipset); });
  if (!named.empty()) {
    out.info(facts.in_guest() ? Confidence::possible : Confidence::likely,
             facts.in_guest() ? weight::guess : weight::strong - 5,
             "The driver refuses P2P with CNS, \"chipset not supported\". NVIDIA's closed firmware "
             "decides that, from a list that is not public, so the board need not be at fault. "
             "Copies go through the host.")
        .on(named)
        .because(refusal_status(*named.front()), named.front()->label() + " is CNS")
        .settled_by(command::parameters)
        .settled_by("lspci -nn -t -v");
    return;
  }
  const Pairs silent = where(refused, [&](const Pair& pair) {
    const bool islands =
        !facts.claimed.empty() && !pair.under_switch() && !pair.path.is(PathClass::phb);
    return !islands && !pair.path.is(PathClass::sys) &&
           refusal_status(pair).value_or(P2pStatus::unsupported) == P2pStatus::unsupported;
  });
  if (facts.in_guest() ||
      (silent.empty() && !(facts.refused.empty() && facts.shows(Symptom::unavailable))))
    return;
  Draft& draft = out.info(Confidence::possible, weight::guess,
                          "The driver may not support P2P through this chipset. It gives its "
                          "reason in nvidia-smi topo -p2p r.");
  draft.on(silent).settled_by(command::claims).settled_by(command::topology);
  if (!silent.empty()) draft.because(silent.front()->claimed, "refuses " + silent.front()->label());
}

}  // namespace

Cause chipset_unsupported() {
  return {.id = "chipset-unsupported",
          .title = "The driver refuses this chipset",
          .explanation =
              "For PCIe P2P the driver asks NVIDIA's closed firmware, which knows the chipset and "
              "whether a recognised switch is shared. Its list is not public, and its answer can "
              "change between driver versions. CNS does not prove that the board cannot do P2P. "
              "Copies go through the host, with more latency and less bandwidth.",
          .speaks_for = {"CNS in `nvidia-smi topo -p2p r` or `w`",
                         "identical professional cards are refused on bare metal"},
          .speaks_against = {"GeForce cards and guests get CNS too, for their own reasons"},
          .fixes = {bug_report_fix(),
                    {"With the machine off, try slots under one CPU or one switch.",
                     "Downtime, and the driver may still refuse.", "Move the cards back."},
                    {"Update the board's firmware. Note its settings first.",
                     "Downtime, and the driver may still refuse. The update can reset the "
                     "settings, and a failed one can disable the board.",
                     "Flash the old version, if the board allows that."}},
          .sources = {"NVIDIA/open-gpu-kernel-modules, p2p_caps.c and ctrl0000system.h",
                      "NVIDIA's forum thread \"P2P access Ada GPUs with PCIe switch\""},
          .detect = detect_chipset};
}

}  // namespace p2pdoctor::diagnose
