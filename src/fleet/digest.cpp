#include "fleet/digest.hpp"

#include "model/json_report.hpp"

namespace p2pdoctor::fleet {
namespace {

// No comparison reads these. With the probes, they are three quarters of a report.
constexpr KeySet unread_keys({}, {"sources",
                                  "tested_at",
                                  "path",
                                  "transport",
                                  "atomics_claimed",
                                  "nvml_read",
                                  "nvml_write",
                                  "samples",
                                  "spread",
                                  "limit",
                                  "share",
                                  "bars",
                                  "gids",
                                  "aer_correctable",
                                  "aer_uncorrectable",
                                  "relaxed_ordering",
                                  "iommu_group",
                                  "numa_node",
                                  "secondary_bus",
                                  "fixes",
                                  "history",
                                  "against"});
constexpr KeySet unread_if_passed(unread_keys, {"probes"});

}  // namespace

Digest digest_of(Tail text, const Inspection& inspect) {
  const JsonTree tree(text, unread_if_passed);
  Report report =
      decoded_report(tree.has_failure() ? JsonTree(text, unread_keys).root() : tree.root());
  // Telling a node that is only slow from one with another error takes all the evidence.
  if (report.machine.count_pairs(PairVerdict::slow) > 0)
    report = decoded_report(JsonTree(text, {}).root());
  Digest digest{.node = node_of(report),
                .figures = {},
                .length = tree.length(),
                .has_end = tree.root().contains("earlier_runs") && tree.root().contains("verdict")};
  if (inspect) inspect(report, digest.node);
  digest.figures = figures_of(report.machine);
  return digest;
}

}  // namespace p2pdoctor::fleet
