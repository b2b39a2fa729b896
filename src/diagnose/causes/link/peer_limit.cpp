#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_peer_limit(const Case& facts, Findings& out) {
  constexpr int too_many_peers = 711;
  const auto events = facts.events(EventKind::cuda_error, {too_many_peers});
  if (events.empty()) return;
  out.error(Confidence::likely, weight::direct,
            "The program gives a GPU more than eight peers, which is CUDA's limit without "
            "NVSwitch. The links are not at fault.")
      .because(events)
      .settled_by(command::topology);
}

}  // namespace

Cause peer_limit() {
  return {
      .id = "peer-limit",
      .title = "A GPU has more than eight peers",
      .explanation =
          "Without NVSwitch, a GPU can have peer access to eight others at a time, counted over "
          "all "
          "processes. A program that enables it for every pair fails on a machine of ten GPUs or "
          "more.",
      .speaks_for = {"\"peer mapping resources exhausted\", CUDA's error 711"},
      .speaks_against = {"the GPUs are joined by NVSwitch"},
      .fixes = {{"If the error comes from NCCL, set NCCL_P2P_DISABLE=1. NCCL_P2P_LEVEL limits the "
                 "distance to a peer, and not their number.",
                 "NCCL copies through the host on every pair, NVLink or not, which is slower.",
                 "Unset the variable.", Aim::workaround},
                {"Show each job at most nine GPUs with CUDA_VISIBLE_DEVICES, and do not share them "
                 "with other jobs. Or change the program to enable only the peers that it needs.",
                 "One job no longer sees every GPU.", "Put the variable back as it was."}},
      .sources = {"CUDA C++ Programming Guide, Peer-to-Peer Memory Access",
                  "cuda.h, CUDA_ERROR_TOO_MANY_PEERS",
                  "NVIDIA/nccl, graph/paths.cc and graph/topo.cc"},
      .detect = detect_peer_limit};
}

}  // namespace p2pdoctor::diagnose
