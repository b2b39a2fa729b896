// How a program can keep away from a fault.

#include "base/text.hpp"
#include "judge/summary.hpp"

namespace p2pdoctor::judge {
namespace {

// A saved report's settings go into a shell.
bool is_plain(const Variables::value_type& setting) {
  return setting.first.starts_with("NCCL_") &&
         std::ranges::all_of(setting.first + setting.second,
                             [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

// Returns the GPUs whose pairs are left to avoid.
std::vector<int> go_round(const Machine& machine, SummaryRow& row) {
  const auto is_its = [&](std::string_view test) {
    return row.test == test || (row.test.empty() && contains(row.reason, test));
  };
  if (is_its(multicast_test) && !is_its("nccl-")) row.workaround[nccl::multicast] = "0";
  std::vector<int> suspects = row.gpus;
  for (const Collective& failed : machine.collectives) {
    if (!failed.failed() || failed.control || failed.gpus != row.gpus ||
        !is_its(test_name(failed.operation)))
      continue;
    const NcclFailure failure = nccl_failure(machine.collectives, failed);
    suspects = failure.narrowest->gpus;
    // Where a broken pair accounts for it, keeping off that pair costs the others less.
    const bool is_of_p2p =
        failure.cure.empty() ||
        (failure.cure.size() == 1 && failure.cure.begin()->first.starts_with("NCCL_P2P_"));
    if (is_of_p2p && std::ranges::any_of(machine.pairs, [&](const Pair& pair) {
          return pair.broken() && has(suspects, pair.from) && has(suspects, pair.to);
        }))
      return {};
    std::ranges::copy_if(failure.cure, std::inserter(row.workaround, row.workaround.end()),
                         is_plain);
  }
  return row.workaround.empty() ? suspects : std::vector<int>{};
}

}  // namespace

void add_protection(const Machine& machine, SummaryRow& row) {
  row.avoid.clear();
  row.workaround.clear();
  const bool is_of_pair = row.subject == SubjectKind::pair;
  if (!(is_of_pair || (row.subject == SubjectKind::group && row.state >= State::error))) return;
  // A link that is only slow is better used than hidden. One that makes errors is not.
  const bool makes_errors = std::ranges::any_of(machine.error_rates, [&](const ErrorRate& rate) {
    return rate.fails() && rate.peer && row.gpus == std::vector{rate.gpu, *rate.peer};
  });
  if (row.state > State::unknown && row.state < State::error && !makes_errors && !row.suspended)
    return;
  const std::vector<int> gpus = is_of_pair || row.suspended ? row.gpus : go_round(machine, row);
  for (const Pair& pair : machine.pairs) {
    if (is_of_pair ? gpus != std::vector{pair.from, pair.to}
                   : !has(gpus, pair.from) || !has(gpus, pair.to))
      continue;
    // Hiding a pair without P2P costs nothing, and still guards it if P2P comes back unseen.
    if (pair.broken() || pair.claimed.is(false) == row.suspended)
      add_once(row.avoid, {std::min(pair.from, pair.to), std::max(pair.from, pair.to)});
  }
}

}  // namespace p2pdoctor::judge
