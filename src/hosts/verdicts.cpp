// Joins the hosts' own verdicts. What the run found can only add rows to those of a host's judge.

#include "hosts/verdicts.hpp"

#include <algorithm>
#include <map>

#include "base/hostlist.hpp"
#include "base/text.hpp"

namespace p2pdoctor::hosts {
namespace {

using Rows = std::vector<SummaryRow>;

SummaryRow row_of_run(State state, const std::string& reason) {
  return {.state = state, .reason = reason, .test = "hosts"};
}

void put_worst_first(Rows& rows) {
  std::ranges::stable_sort(rows, std::greater{}, &SummaryRow::state);
}

// Where the blame is on none of them alone, each is only unproved.
std::map<std::string, Rows> rows_by_host(const std::vector<Blame>& blames) {
  constexpr std::string_view shared = "it had a part in a failure that is pinned on no one host";
  std::map<std::string, Rows> rows;
  for (const Blame& blame : blames) {
    if (blame.scope == Scope::path || blame.only_warns) continue;
    for (const std::string& host : blame.hosts)
      rows[host].push_back(blame.excludes() ? row_of_run(State::problem, blame.text)
                                            : row_of_run(State::unknown, std::string(shared)));
  }
  return rows;
}

std::string what_to_do(const SummaryRow& fault) {
  if (fault.clear.empty()) return "Run p2pdoctor status there, which gives the cause.";
  if (!is_network_test(fault.test)) return "After a repair, run there: " + fault.clear;
  return std::string(fault.intermittent ? "After a repair and a restart" : "After a repair") +
         ", run " + fault.clear +
         " on it with the same NCCL settings, and with good hosts of its MTU. If that part is "
         "gone, run there: p2pdoctor forget hosts";
}

Blame blame_for(const HostRow& host, const SummaryRow& fault) {
  const std::string label = is_network_test(fault.test) ? fault.test : fault.label();
  return {Scope::host,
          "host-failed",
          {host.host},
          "it has an open fault: " + (label.empty() ? "" : label + ": ") + what_failed(fault),
          what_to_do(fault)};
}

Summary summary_of(const Machine& machine, const Network& network) {
  Rows rows;
  for (const Blame& blame : machine.blames) {
    if (blame.only_warns) continue;
    rows.push_back(row_of_run(State::problem, to_hostlist(blame.hosts, 40) + ": " + blame.text));
  }
  for (const std::string& gap : network.gaps) rows.push_back(row_of_run(State::unknown, gap));
  if (network.pairs_tested == 0)
    rows.push_back(row_of_run(State::unknown, "no two hosts have met"));
  const auto unproved = std::ranges::find(network.hosts, Verdict::unknown, &HostRow::verdict);
  if (unproved != network.hosts.end())
    rows.push_back(
        row_of_run(State::unknown, unproved->label() + ": " + unproved->rows.front().reason));
  if (rows.empty()) return {.state = State::ok, .detail = count_of(network.hosts.size(), "host")};
  return {.state = rows.front().state, .detail = rows.front().reason, .rows = rows};
}

}  // namespace

Summary join_verdicts(Machine& machine) {
  Network& network = machine.network.value();
  const auto lost =
      std::ranges::count_if(network.hosts, [](const HostRow& host) { return !host.lost.empty(); });
  const bool rank_0_is_alone = lost > 1 && lost + 1 >= std::ssize(network.hosts);
  if (rank_0_is_alone)
    network.gaps.emplace_back("rank 0 heard nobody, so its own link or firewall may be to blame");
  std::map<std::string, Rows> found = rows_by_host(machine.blames);
  for (HostRow& host : network.hosts) {
    Rows& of_run = found[host.host];
    put_worst_first(host.rows);
    // The run tells of its own faults, and must not hide one inside the host, which may explain
    // them.
    const auto untold = std::ranges::find_if(host.rows, [&](const SummaryRow& row) {
      return row.is_fault() &&
             (!is_network_test(row.test) || std::ranges::none_of(of_run, &SummaryRow::is_fault));
    });
    if (untold != host.rows.end()) machine.blames.push_back(blame_for(host, *untold));
    if (!host.lost.empty()) host.rows.push_back(row_of_run(State::unknown, host.lost));
    for (const std::string& gap : network.gaps)
      host.rows.push_back(row_of_run(State::unknown, gap));
    host.rows.insert(host.rows.end(), of_run.begin(), of_run.end());
    put_worst_first(host.rows);
    host.verdict = verdict_of(host.rows.empty() ? State::ok : host.rows.front().state);
    host.excluded = host.verdict == Verdict::problem || (!host.lost.empty() && !rank_0_is_alone);
  }
  return summary_of(machine, network);
}

}  // namespace p2pdoctor::hosts
