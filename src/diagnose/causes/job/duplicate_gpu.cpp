#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_duplicate(const Case& facts, Findings& out) {
  if (const LogMatch* duplicate = facts.sign({MatchKind::duplicate_gpu})) {
    out.error(Confidence::confirmed, weight::direct + 5,
              "Two ranks use the same GPU, which NCCL refuses. No link between GPUs was tried.")
        .because(*duplicate);
  } else if (const LogMatch* sign = facts.unexplained({MatchKind::usage_error})) {
    out.candidate(*sign, 3, "two ranks on one GPU");
  }
}

}  // namespace

Cause duplicate_gpu() {
  return {
      .id = "duplicate-gpu",
      .title = "Two ranks use the same GPU",
      .explanation =
          "NCCL needs a GPU of its own for each rank. Ranks share one when the program does not "
          "choose a device by local rank, when more ranks are started than there are GPUs, or when "
          "they are MIG slices of one card.",
      .speaks_for = {"\"Duplicate GPU detected\"", "\"Multiple Ranks are using the same GPU\""},
      .speaks_against = {"each rank's line in NCCL's log has another busId"},
      .fixes = {{"Call torch.cuda.set_device(LOCAL_RANK) before the first collective, and start no "
                 "more ranks on a host than it has whole GPUs in CUDA_VISIBLE_DEVICES.",
                 "A change to the program, or fewer ranks.", "Revert it."}},
      .sources = {"NVIDIA/nccl, init.cc"},
      .detect = detect_duplicate};
}

}  // namespace p2pdoctor::diagnose
