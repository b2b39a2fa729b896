#include "diagnose/cause.hpp"
#include "diagnose/refusal.hpp"

namespace p2pdoctor::diagnose {
namespace {

bool crosses_sockets(const Pair& pair) { return pair.path.is(PathClass::sys); }

// Without a topology, two equal islands that each peer within themselves still tell.
bool forms_two_islands(const Case& facts, const Pair& pair) {
  const auto count = static_cast<int>(facts.machine.gpus.size());
  return !pair.path.known() && count >= 4 && !facts.claimed.empty() &&
         std::ranges::all_of(facts.all, [&](const Pair* other) {
           return !other->claimed.is((other->from < count / 2) != (other->to < count / 2));
         });
}

void report_refusals(const Case& facts, Findings& out) {
  const Pairs refused = unexplained_refusals(facts);
  const bool islands = !refused.empty() && forms_two_islands(facts, *refused.front());
  const Pairs pairs = where(refused, [&](const Pair& pair) {
    return crosses_sockets(pair) || refusal_status(pair).is(P2pStatus::topology) || islands;
  });
  if (pairs.empty() || facts.in_guest()) return;
  const bool only_those =
      pairs.size() == refused.size() && !refusal_status(*pairs.front()).is(P2pStatus::chipset);
  out.info(only_those ? Confidence::likely : Confidence::possible,
           only_those ? weight::strong : weight::guess - 2,
           "The driver offers no P2P between GPUs on different CPU sockets here. That is a limit "
           "by design: their copies go through the host, correct but slower.")
      .on(pairs)
      .because(pairs.front()->path, pairs.front()->label() + " crosses sockets")
      .because(pairs.front()->claimed, "refuses " + pairs.front()->label())
      .settled_by(command::topology);
}

void detect_sockets(const Case& facts, Findings& out) {
  report_refusals(facts, out);
  for (const Laggard& laggard : facts.laggards) {
    if (laggard.lead != Laggard::Lead::socket) continue;
    out.warning(Confidence::possible, weight::fitting,
                fmt::format("GPU {} lags its siblings, and is alone on its CPU socket.",
                            laggard.gpu->index))
        .because(laggard);
  }
  const Pairs hit = where(facts.suspects, crosses_sockets);
  const Pairs near = where(facts.offered, [&](const Pair& pair) {
    return !crosses_sockets(pair) && !has(facts.suspects, &pair);
  });
  if (!hit.empty() && hit.size() == facts.suspects.size() && facts.troubled()) {
    const bool pattern = !near.empty() && where(facts.working, crosses_sockets).size() < hit.size();
    out.explanation(pattern ? Confidence::likely : Confidence::possible,
                    pattern ? weight::strong + 8 : weight::remote + 4,
                    pattern ? "Only the pairs that cross CPU sockets are affected. The link "
                              "between sockets carries P2P badly on many machines."
                            : "These GPUs are on different CPU sockets, and the link between them "
                              "carries P2P badly on some machines.")
        .on(hit)
        .because(hit.front()->path, hit.front()->label() + " crosses sockets")
        .because_of_tests(hit)
        .settled_by(command::topology);
  } else if (const Pairs lagging = where(facts.lagging, crosses_sockets); !lagging.empty()) {
    out.warning(Confidence::possible, weight::guess,
                "P2P between CPU sockets is slower than these GPUs' links allow.")
        .on(lagging)
        .because_of_speed(lagging);
  }
}

}  // namespace

Cause cross_socket() {
  return {
      .id = "cross-socket",
      .title = "The GPUs are on different CPU sockets",
      .explanation =
          "Traffic between GPUs on different sockets must cross the CPUs' own link. On Intel's "
          "Nehalem to Broadwell the driver refuses that, and the GPUs form islands. Later CPUs "
          "allow it, often at lower speed. It is no fault in itself: many such pairs work well.",
      .speaks_for = {"only SYS or SOC pairs are refused, fail or are slow",
                     "TNS in `nvidia-smi topo -p2p r`"},
      .speaks_against = {"pairs on one socket are affected as well", "the pair uses NVLink"},
      .fixes = {{"Keep each job on one socket's GPUs, with CUDA_VISIBLE_DEVICES.",
                 "A job uses fewer GPUs.", "Put the variable back as it was.", Aim::workaround},
                guard_fix(),
                {"With the machine off, move the cards to slots of one CPU.",
                 "Downtime, and they share that CPU's lanes.", "Move them back."}},
      .sources = {"NVIDIA/open-gpu-kernel-modules, p2p_caps.c", "NVIDIA/nccl, src/graph/paths.cc"},
      .detect = detect_sockets};
}

}  // namespace p2pdoctor::diagnose
