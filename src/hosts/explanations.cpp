// After a failure: tries smaller packets, other interfaces, other GIDs and other rails.

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "hosts/survey.hpp"

namespace p2pdoctor::hosts {
namespace {

// In the order in which they would be believed.
using Attempts = std::vector<std::pair<Trial, Explanation>>;

void try_smaller_packets(const Survey& survey, const Failure& failure, Attempts& attempts) {
  const int mtu = std::min(survey.port(failure.suspect).mtu, survey.port(failure.partner).mtu);
  const bool by_tcp = failure.test == NetTest::tcp;
  for (const int size : by_tcp
                            ? std::vector{8900, 8000, 4200, 4092, 2044, 1500, 1450, 1400, 1280, 576}
                            : std::vector{2048, 1024, 512, 256}) {
    if (size >= mtu) continue;
    attempts.push_back({{failure.test, {failure.suspect, failure.partner}, size},
                        {"mtu-black-hole",
                         fmt::format("; packets of {} bytes pass, and its MTU is {}", size, mtu)}});
  }
}

std::vector<End> ports_of(const Survey& survey, const End& end) {
  std::vector<End> ends;
  for (int port = 0; port < std::ssize(survey.hosts[end.host].ports); ++port) {
    const Port& each = survey.port({end.host, port});
    if (each.kind == survey.port(end).kind && !each.down) ends.push_back({end.host, port});
  }
  return ends;
}

void try_other_interfaces(const Survey& survey, const Failure& failure, Attempts& attempts) {
  const auto both_have = [&](const std::string& address) {
    return std::ranges::count(survey.hosts[failure.suspect.host].ports, address, &Port::address) >
               0 &&
           std::ranges::count(survey.hosts[failure.partner.host].ports, address, &Port::address) >
               0;
  };
  for (const End& own : ports_of(survey, failure.suspect)) {
    for (const End& theirs : ports_of(survey, failure.partner)) {
      const Port& port = survey.port(own);
      const bool may_join = port.subnet == survey.port(theirs).subnet || theirs == failure.partner;
      if (own == failure.suspect || !may_join || both_have(port.address) ||
          both_have(survey.port(theirs).address))
        continue;
      attempts.push_back(
          {{NetTest::tcp, {own, theirs}},
           {"network-interface", "; " + port.name + " works",
            fmt::format("Set NCCL_SOCKET_IFNAME=={} on {}.", port.name,
                        theirs == failure.partner ? survey.name(own)
                                                  : "each host, by the name that it has there"),
            true}});
    }
  }
}

void try_other_gids(const Survey& survey, const Failure& failure, Attempts& attempts) {
  for (const bool on_both : {false, true}) {
    for (const int gid : survey.port(failure.suspect).gids) {
      if (on_both && !has(survey.port(failure.partner).gids, gid)) continue;
      const End own{failure.suspect.host, failure.suspect.port, gid};
      const End theirs{failure.partner.host, failure.partner.port,
                       on_both ? std::optional(gid) : std::nullopt};
      attempts.push_back({{NetTest::rdma, {own, theirs}},
                          {"nic-unreachable", fmt::format("; GID index {} works", gid),
                           fmt::format("Set NCCL_IB_GID_INDEX={} on {}.", gid,
                                       on_both ? "each host" : survey.name(own)),
                           true}});
    }
  }
}

void try_other_rails(const Survey& survey, const Failure& failure, Attempts& attempts) {
  for (const End& theirs : ports_of(survey, failure.partner)) {
    if (theirs == failure.partner) continue;
    attempts.push_back({{NetTest::rdma, {failure.suspect, theirs}},
                        {"cables-swapped", "; it reaches a partner's " + survey.port(theirs).name +
                                               ", on another rail"}});
  }
}

}  // namespace

std::vector<Explanation> explain_failures(const Survey& survey,
                                          const std::vector<Failure>& failures, const Runner& run) {
  constexpr std::size_t most_attempts = 32;
  std::vector<Attempts> all;
  std::vector<Trial> trials;
  for (const Failure& failure : failures) {
    Attempts& attempts = all.emplace_back();
    if (failure.test > NetTest::rdma || failure.suspect.host == failure.partner.host) continue;
    const Failure turned{failure.test, failure.partner, failure.suspect};
    if (failure.loses_large_packets) {
      try_smaller_packets(survey, failure, attempts);
    } else if (failure.test == NetTest::tcp) {
      try_other_interfaces(survey, failure, attempts);
      if (failure.suspects_both) try_other_interfaces(survey, turned, attempts);
    } else if (failure.suspects_both) {
      // Either could move to the other's GID, and the later ones cross a router.
      const bool turns = survey.port(failure.partner).gids > survey.port(failure.suspect).gids;
      try_other_gids(survey, turns ? turned : failure, attempts);
      try_other_gids(survey, turns ? failure : turned, attempts);
    } else {
      try_other_gids(survey, failure, attempts);
      try_other_rails(survey, failure, attempts);
    }
    attempts.resize(std::min(attempts.size(), most_attempts));
    for (const auto& [trial, explanation] : attempts) trials.push_back(trial);
  }
  const std::vector<Answers> answers = run(trials);
  auto next = answers.begin();
  std::vector<Explanation> found;
  for (const Attempts& attempts : all) {
    Explanation& first = found.emplace_back();
    for (const auto& [trial, explanation] : attempts) {
      if (worst_answer(*next++).passed() && first.cause.empty()) first = explanation;
    }
  }
  return found;
}

}  // namespace p2pdoctor::hosts
