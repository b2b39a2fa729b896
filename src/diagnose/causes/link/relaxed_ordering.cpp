#include "diagnose/cause.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::diagnose {
namespace {

// By the chipset's id, or by a model number such as 8480+, 6526Y, w7-3465X or 6767P.
bool is_sapphire_rapids_or_later(const Machine& machine) {
  const std::string model = lower(machine.system.cpu_model.value_or(""));
  const auto words = split(model, " -");
  const auto recent = [&](std::string_view word) {
    if (word.size() < 4 || !to_integer(word.substr(0, 4))) return false;
    const bool metal = contains(model, "platinum") || contains(model, "gold") ||
                       contains(model, "silver") || contains(model, " w");
    return (metal && (word[1] == '4' || word[1] == '5')) ||
           (word[0] == '6' && word[1] >= '5' && (word.ends_with('p') || word.ends_with('e')));
  };
  return std::ranges::any_of(machine.pci, pci::is_recent_xeon_chipset) ||
         (contains(model, "xeon") && std::ranges::any_of(words, recent));
}

void detect_ordering(const Case& facts, Findings& out) {
  const auto bit = [&](const Pair& pair) {
    const PciDevice* device = facts.machine.device(facts.machine.gpu(pair.from).bus_id);
    return device ? device->relaxed_ordering : Fact<bool>{};
  };
  const bool recent_xeon = is_sapphire_rapids_or_later(facts.machine);
  const auto exposed = [&](const Pair& pair) {
    const auto architecture = architecture_of(facts.machine.gpu(pair.from));
    return recent_xeon && !bit(pair).is(false) && architecture != "Hopper" &&
           architecture != "Blackwell";
  };
  const Pairs candidates = where(facts.suspects, [&](const Pair& pair) {
    return !bit(pair).is(false) && (facts.fails_only_in_order() || exposed(pair));
  });

  if (facts.shows(Symptom::corrupt) && !candidates.empty()) {
    const bool seen_on = bit(*candidates.front()).is(true);
    const bool in_order = facts.fails_only_in_order();
    out.error(in_order && seen_on ? Confidence::likely : Confidence::possible,
              in_order  ? weight::strong
              : seen_on ? weight::fitting
                        : weight::guess,
              in_order ? "Plain copies are right, but a flag can arrive before its data. PCIe "
                         "relaxed ordering allows that."
                       : "With these GPUs on this Xeon, PCIe relaxed ordering can corrupt P2P data "
                         "silently.")
        .on(candidates)
        .because(bit(*candidates.front()), "relaxed ordering is on")
        .because(facts.machine.system.cpu_model, facts.machine.system.cpu_model.value_or(""))
        .because_of_tests(candidates)
        .settled_by(command::acs);
  } else if (const Pairs at_risk =
                 where(facts.offered,
                       [&](const Pair& pair) { return exposed(pair) && bit(pair).is(true); });
             !at_risk.empty()) {
    out.warning(Confidence::possible, weight::remote,
                "PCIe relaxed ordering is on. With these GPUs on this Xeon, it is reported to risk "
                "silent P2P corruption.")
        .on(at_risk)
        .because(bit(*at_risk.front()), "relaxed ordering is on");
  }
}

}  // namespace

Cause relaxed_ordering() {
  return {
      .id = "relaxed-ordering",
      .title = "PCIe writes overtake each other",
      .explanation =
          "Relaxed ordering lets PCIe deliver writes out of order. A flag that says \"the data is "
          "ready\" can then arrive before the data, so plain copies pass while NCCL computes on "
          "old values. It is reported for Ada and older GPUs on Sapphire Rapids and later Xeons. "
          "The driver sets the bit each time it starts a GPU, whatever the firmware or "
          "NVreg_EnablePCIERelaxedOrderingMode=0 says. By its open source, only 535.230.02 to "
          "535.247.01, 550.142 to 550.163.01, 570.86.15 to 570.158.01 and 575 clear it on such "
          "Xeons; later releases, up to 595.45.04, do not. A guest may not see the chipset that "
          "they look for, so the bit itself is what counts.",
      .speaks_for = {"only the signal probe fails", "RlxdOrd+ in the GPU's DevCtl, on such a Xeon"},
      .speaks_against = {"RlxdOrd- on the GPU that writes", "plain copies deliver zeros"},
      .fixes = {guard_fix(),
                {"With the GPUs idle, turn on persistence mode, without which the driver sets the "
                 "bit again for the next program: `sudo nvidia-smi -pm 1`. On each GPU with "
                 "RlxdOrd+, run `sudo setpci -s ADDRESS CAP_EXP+8.w=0:10`. Then check again.",
                 "Some bandwidth, and more power at idle. It lasts until the GPU is reset or the "
                 "driver is reloaded.",
                 "`sudo setpci -s ADDRESS CAP_EXP+8.w=10:10` on those GPUs, and `sudo nvidia-smi "
                 "-pm 0` if the mode was off.",
                 Aim::test},
                {"If that helps, run the same commands at every boot before any job starts, and "
                 "after every reset of a GPU. Do not count on a newer driver to clear the bit.",
                 "Some bandwidth, and more power at idle.", "Stop running them, and reboot."},
                bug_report_fix()},
      .sources =
          {"NVIDIA/open-gpu-kernel-modules, chipset_info.c, and its issue 1257",
           "NVIDIA/open-gpu-kernel-modules, nvcst.h at each release, kernel_bif.c and nv-reg.h"},
      .detect = detect_ordering};
}

}  // namespace p2pdoctor::diagnose
