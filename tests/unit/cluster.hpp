#pragma once

#include <fmt/format.h>

#include "base/text.hpp"
#include "hosts/survey.hpp"
#include "hosts/verdicts.hpp"

namespace p2pdoctor::hosts {

// Hosts with a management interface and NICs, and a rule that answers for one end of a trial.
struct Cluster {
  Cluster(int hosts, int nics) {
    for (int rank = 0; rank < hosts; ++rank) {
      Host host{{.name = fmt::format("n{}", rank), .machine = std::to_string(rank)}, rank};
      host.ports.push_back({PortKind::interface, "eth0", true, false,
                            fmt::format("address{}", rank), "net", "", 1500});
      for (int nic = 0; nic < nics; ++nic)
        host.ports.push_back({.kind = PortKind::nic,
                              .name = fmt::format("mlx5_{}", nic),
                              .used = true,
                              .place = fmt::format("{}.0", nic),
                              .mtu = 4096,
                              .rate = 50,
                              .gids = {1, 5}});
      survey.hosts.push_back(host);
    }
  }

  using Rule = std::function<Answer(const Trial&, const End& own, const End& other)>;
  static Answer good() { return {{.result = Outcome::pass}, {}, 48.0}; }
  static Answer bad(Why code = Why::unreachable) {
    return {{.result = Outcome::error, .reason = "fails", .code = code}};
  }

  // Each blame as "scope cause hosts".
  std::vector<std::string> run(const Rule& rule) {
    run_survey(survey, {}, [&](const std::vector<Trial>& trials) {
      std::vector<Answers> all;
      for (const Trial& trial : trials) {
        Answers& answers = all.emplace_back();
        for (const End& end : trial.ends)
          answers.push_back(
              rule(trial, end, end == trial.ends.front() ? trial.ends.back() : trial.ends.front()));
      }
      return all;
    });
    std::vector<std::string> found;
    for (const Blame& blame : survey.blames)
      found.push_back(fmt::format(
          "{} {} {}", name_of(blame.scope), blame.cause,
          blame.hosts.size() > 4 ? std::to_string(blame.hosts.size()) : join(blame.hosts, ",")));
    return found;
  }

  [[nodiscard]] std::vector<std::string> hosts_with_faults() const {
    std::vector<std::string> names;
    for (const Host& host : survey.hosts) {
      if (std::ranges::any_of(host.results, [](const PortResult& each) {
            return each.probe.failed() || each.rate < each.slow_below;
          }))
        names.push_back(host.name);
    }
    return names;
  }

  // As if each host's judge had found nothing on record.
  [[nodiscard]] Network network() const {
    Machine machine;
    machine.network = network_of(survey);
    machine.blames = survey.blames;
    join_verdicts(machine);
    return machine.network.value();
  }

  Survey survey;
};

using Words = std::vector<std::string>;
inline bool is(const End& end, std::size_t host, int port) {
  return end.host == host && end.port == port;
}

}  // namespace p2pdoctor::hosts
