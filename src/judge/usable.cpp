// Which GPUs and pairs a program may use.

#include <algorithm>

#include "base/text.hpp"
#include "judge/summary.hpp"

namespace p2pdoctor::judge {
namespace {

std::vector<std::vector<int>> usable_peers(const Report& report) {
  const Machine& machine = report.machine;
  std::vector<std::vector<int>> peers(machine.gpus.size());
  for (const Pair& pair : machine.pairs) {
    const auto holds = [&](const std::vector<int>& gpus, int ends) {
      return has(gpus, pair.from) + has(gpus, pair.to) >= ends;
    };
    const auto row_is_against = [&](const SummaryRow& row) {
      if (!row.is_fault() || !row.nic.empty() || row.subject == SubjectKind::node) return false;
      return row.gpus.empty() ||
             holds(row.gpus, row.subject == SubjectKind::gpu || row.gpus.size() == 1 ? 1 : 2);
    };
    const auto finding_is_against = [&](const Finding& finding) {
      return finding.severity == Severity::error && finding.pairs.empty() &&
             finding.nic_paths.empty() && holds(finding.gpus, 1);
    };
    if (pair.verdict == PairVerdict::verified && machine.source == Source::live &&
        std::ranges::none_of(report.summary.rows, row_is_against) &&
        std::ranges::none_of(report.findings, finding_is_against))
      peers.at(static_cast<std::size_t>(pair.from)).push_back(pair.to);
  }
  return peers;
}

std::vector<int> faulty_gpus(const Report& report) {
  std::vector<int> gpus = report.machine.faulty_gpus();
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::error ||
        !has(std::array{"ecc-uncorrectable", "gpu-lost"}, finding.cause))
      continue;
    for (const int gpu : finding.gpus) insert_sorted(gpus, gpu);
  }
  return gpus;
}

// Of equally large groups it finds the one with the lowest numbers. The search is cut short on a
// very large machine with many faults, and then gives the best so far.
struct GroupSearch {
  const std::vector<std::vector<int>>& peers;
  std::vector<int> best{};
  int steps_left = 100'000;

  void grow(std::vector<int>& group, std::vector<int> candidates) {
    if (group.size() > best.size()) best = group;
    while (group.size() + candidates.size() > best.size() && --steps_left > 0) {
      const int gpu = candidates.front();
      candidates.erase(candidates.begin());
      std::vector<int> rest = candidates;
      std::erase_if(rest, [&](int peer) { return !reaches(gpu, peer) || !reaches(peer, gpu); });
      group.push_back(gpu);
      grow(group, std::move(rest));
      group.pop_back();
    }
  }
  [[nodiscard]] bool reaches(int from, int to) const {
    return has(peers.at(static_cast<std::size_t>(from)), to);
  }
};

}  // namespace

void add_usable_gpus(Report& report) {
  Summary& summary = report.summary;
  summary.peers = usable_peers(report);
  summary.faulty = faulty_gpus(report);
  if (summary.verdict() != Verdict::problem) return;
  std::vector<int> group;
  GroupSearch search{summary.peers};
  search.grow(group, report.machine.gpus_in_scope());
  if (search.best.size() > 1 && search.best.size() < report.machine.gpus_in_scope().size())
    summary.group = search.best;
}

}  // namespace p2pdoctor::judge
