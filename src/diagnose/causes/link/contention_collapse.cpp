#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_collapse(const Case& facts, Findings& out) {
  Draft* draft = nullptr;
  for (const Measurement& measurement : facts.machine.measurements) {
    const Pair* pair = measurement.from && measurement.to
                           ? facts.machine.pair(*measurement.from, *measurement.to)
                           : nullptr;
    if (!pair || !measurement.in(Series::load) || why_slow(measurement).empty()) continue;
    if (!draft) {
      draft = &out.error(Confidence::confirmed, weight::direct - 2,
                         "These pairs are fast alone, and far below their fair share while other "
                         "pairs move data too.");
    }
    draft->on({pair}).because({measurement.test, {}, pair->label() + ": " + why_slow(measurement)});
  }
}

}  // namespace

Cause contention_collapse() {
  return {
      .id = "contention-collapse",
      .title = "Links that are fast alone collapse together",
      .explanation =
          "Transfers that share an uplink share its speed, and that is healthy. Some PCIe "
          "switches and CPUs do far worse: with several transfers at once, each gets a small "
          "part of its share. Tests of one pair miss it, and all-to-all and tensor parallel "
          "jobs meet it at every step.",
      .speaks_for = {"under `p2pdoctor stress`, a pair gets less than a quarter of its share",
                     "only writes collapse, or only pairs that pass through a CPU"},
      .speaks_against = {"the pair is as slow alone",
                         "the speeds of the pairs on one uplink add up to that uplink's"},
      .fixes = {{"Give each job GPUs that share one switch or NVLink, with CUDA_VISIBLE_DEVICES.",
                 "A job uses fewer GPUs.", "Put the variable back as it was.", Aim::workaround},
                {"Time the job with NCCL_P2P_LEVEL=PIX, and with NCCL_P2P_DISABLE=1. Keep the "
                 "one that is faster, if any.",
                 "Those pairs copy through the host.", "Put the variables back as they were.",
                 Aim::test},
                {"Ask the machine's vendor for firmware for the board and its PCIe switches, or "
                 "move the cards so that these pairs share a switch.",
                 "Downtime.", "Move the cards back."}},
      .sources = {"tinygrad/open-gpu-kernel-modules issue 17",
                  "local-inference-lab/rtx6kpro, hardware/collapse-report.md"},
      .detect = detect_collapse};
}

}  // namespace p2pdoctor::diagnose
