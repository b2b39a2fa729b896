#include "remedy/caveats.hpp"

#include <fmt/format.h>

#include <map>

#include "model/text.hpp"

namespace p2pdoctor::remedy {
namespace {

enum class Fallback { works, untested, broken };

Fallback fallback_of(const Pair* pair) {
  if (!pair) return Fallback::untested;
  const ProbeResult* staged = pair->probe(Probe::staged_copy);
  if ((staged && staged->failed()) || (pair->control && pair->control->failed()))
    return Fallback::broken;
  return staged && staged->passed() ? Fallback::works : Fallback::untested;
}

void add_pair_caveats(const Machine& machine, const Numbering& numbering,
                      std::vector<std::string>& caveats) {
  const HiddenPairs broken = pairs_to_hide(machine, false);
  std::map<std::string, HiddenPairs> by_caveat;
  for (const PairId& id : pairs_to_hide(machine, true)) {
    const Pair* there = machine.pair(id.from, id.to);
    const Pair* back = machine.pair(id.to, id.from);
    if (!broken.contains(id)) {
      const Pair* open = there && there->verdict == PairVerdict::untested ? there : back;
      by_caveat[fmt::format("not known to be broken, only untested ({})",
                            name_of(open->code.value_or(Why::uncovered)))]
          .insert(id);
    } else if (const Fallback worse = std::max(fallback_of(there), fallback_of(back));
               worse != Fallback::works) {
      by_caveat
          [worse == Fallback::broken
               ? "NOT SAFE even without P2P, since a copy through the host failed too"
               : "broken, and the driver's copy through the host, which takes over, is untested"]
              .insert(id);
    }
  }
  for (const auto& [caveat, pairs] : by_caveat)
    caveats.push_back(fmt::format("GPUs {}: {}", list_hidden(machine, pairs, numbering), caveat));
}

}  // namespace

std::vector<std::string> caveats_of(const Report& report, const Numbering& numbering) {
  const Machine& machine = report.machine;
  const auto names = [&](const std::vector<int>& gpus) {
    std::vector<std::string> each;
    each.reserve(gpus.size());
    for (const int index : gpus) each.push_back(numbering.gpu(machine, index));
    return each.empty() ? "a GPU" : join(each, ", ");
  };
  std::vector<std::string> caveats;
  add_pair_caveats(machine, numbering, caveats);
  for (const int index : machine.faulty_gpus())
    caveats.push_back(fmt::format("{} is faulty on its own, and is not hidden", names({index})));
  const Variables workaround = nccl_workaround(machine);
  if (!workaround.empty()) {
    caveats.push_back(fmt::format(
        "NCCL gets {}, to go round a failure in the last check{}", variables_text(workaround),
        workaround.contains(nccl::interface) ? "; that suits only jobs on one host" : ""));
  }
  if (workaround.contains("NCCL_IB_HCA"))
    caveats.emplace_back("On separate rails, every host of the job must leave out the same NICs");
  for (const NicPath& path : machine.nic_paths) {
    if (path.broken())
      caveats.push_back(fmt::format("{} cannot use {} directly, and only NCCL is kept from trying",
                                    names({path.gpu}), path.nic));
    if (path.code == Why::risky || path.code == Why::marked)
      add_once(caveats, std::string("Paths between GPUs and NICs are untested and NOT avoided; "
                                    "p2pdoctor status says why"));
  }
  const auto failure = nccl_failure(machine.collectives);
  for (const Group& group : machine.groups) {
    const std::string test = group.probes.empty() ? "" : group.probes.front().name;
    const bool is_avoided =
        test == multicast_test || (is_nccl_test(test) && failure && !failure->cure.empty());
    if (!group.gpus.empty() && !is_avoided)
      add_once(caveats, fmt::format("A transfer among {} failed, and no one pair is to blame",
                                    names(group.gpus)));
  }
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::error &&
        has(std::array{"ecc-uncorrectable", "gpu-lost"}, finding.cause))
      add_once(caveats, fmt::format("Do not trust {} ({}): hiding pairs does not help",
                                    names(finding.gpus), finding.cause));
  }
  return caveats;
}

}  // namespace p2pdoctor::remedy
