// Planning and blame, on fabrics that exist only in memory.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "base/text.hpp"
#include "cluster.hpp"
#include "hosts/survey.hpp"
#include "hosts/waves.hpp"
#include "model/report/json.hpp"
#include "redact/redact.hpp"

namespace p2pdoctor::hosts {
namespace {

// One rail. Hosts of different leaves go by one of the spines.
struct Fabric {
  explicit Fabric(unsigned seed) : random(seed) {
    size = pick(4) == 0 ? 2 + pick(6) : 2 + pick(pick(8) == 0 ? 127 : 31);
    per_leaf = std::array{2, 4, 8, 16}.at(static_cast<std::size_t>(pick(4)));
    spines = 2 + pick(7);
    for (int i = pick(4); i > 0; --i) dead_nics.insert(pick(size));
    for (int i = pick(3); i > 0; --i) dead_paths.insert(meeting_of(pick(size), pick(size)));
    if (pick(6) == 0) dead_leaf = leaf_of(pick(size));
    if (pick(6) == 0) dead_uplink = leaf_of(pick(size));
    if (pick(6) == 0) dead_spine = pick(spines);
    knows_leaves = pick(2) == 0;
  }

  int pick(int count) { return static_cast<int>(random() % static_cast<unsigned>(count)); }
  [[nodiscard]] int leaf_of(int host) const { return host / per_leaf; }
  [[nodiscard]] bool joins(int a, int b) const {
    const Meeting pair = meeting_of(a, b);
    const bool crosses = leaf_of(a) != leaf_of(b);
    const auto is_out = [&](int host) {
      return dead_nics.contains(host) || leaf_of(host) == dead_leaf ||
             (crosses && leaf_of(host) == dead_uplink);
    };
    const auto spine =
        static_cast<int>(std::hash<std::string>()(fmt::format("{} {}", pair.first, pair.second)) %
                         840) %
        spines;
    return !is_out(a) && !is_out(b) && !dead_paths.contains(pair) &&
           !(crosses && spine == dead_spine);
  }
  [[nodiscard]] bool is_healthy(int host) const {
    bool reaches = false;
    for (int other = 0; other < size; ++other) reaches |= other != host && joins(host, other);
    return reaches && leaf_of(host) != dead_uplink;
  }

  Conclusion inquire() {
    std::vector<std::string> leaves(static_cast<std::size_t>(size));
    for (int host = 0; host < size && knows_leaves; ++host)
      leaves[static_cast<std::size_t>(host)] = fmt::format("{:03}", leaf_of(host));
    Inquiry inquiry(leaves, {.seed = static_cast<unsigned>(random())});
    for (auto round = inquiry.next_round(); !round.empty(); round = inquiry.next_round()) {
      for (const auto& [a, b] : round)
        inquiry.record({a, b}, joins(a, b) && pick(1000) > 0 ? Outcome::pass : Outcome::error);
    }
    return conclude(inquiry.meetings());
  }

  std::mt19937 random;
  int size, per_leaf, spines;
  std::set<int> dead_nics;
  std::set<Meeting> dead_paths;
  int dead_leaf = -1, dead_uplink = -1, dead_spine = -1;
  bool knows_leaves;
};

TEST(Hosts, NoHealthyHostIsBlamedAndEveryDeadNicIsListed) {
#ifdef __SANITIZE_ADDRESS__
  constexpr unsigned fabrics = 300;
#else
  constexpr unsigned fabrics = 10'000;
#endif
  int dead = 0;
  int excluded = 0;
  for (unsigned seed = 0; seed < fabrics; ++seed) {
    Fabric fabric(seed);
    const Conclusion conclusion = fabric.inquire();
    std::map<int, Scope> listed;
    for (const Suspicion& suspicion : conclusion.suspicions) {
      for (const int host : suspicion.members) {
        listed.try_emplace(host, suspicion.scope);
        EXPECT_FALSE(suspicion.scope == Scope::nic && fabric.is_healthy(host))
            << "seed " << seed << ", host " << host;
        // A few hosts that are set apart from the many may be sound, but cannot work with them.
        int reached = 0;
        for (int other = 0; other < fabric.size; ++other)
          reached += other != host && fabric.joins(host, other) ? 1 : 0;
        EXPECT_FALSE(suspicion.scope == Scope::leaf && fabric.is_healthy(host) &&
                     reached * 4 > fabric.size)
            << "seed " << seed << ", host " << host;
      }
    }
    for (const int host : fabric.dead_nics) {
      ASSERT_TRUE(listed.contains(host)) << "seed " << seed;
      EXPECT_FALSE(conclusion.cleared[static_cast<std::size_t>(host)]);
      ++dead;
      excluded += listed[host] <= Scope::leaf ? 1 : 0;
    }
    const bool is_lone = fabric.dead_nics.size() == 1 && fabric.dead_paths.empty() &&
                         std::max({fabric.dead_leaf, fabric.dead_uplink, fabric.dead_spine}) < 0;
    EXPECT_TRUE(!is_lone || fabric.size < 3 || listed.begin()->second == Scope::nic)
        << "seed " << seed;
  }
  EXPECT_GT(excluded * 10, dead * 7);
  RecordProperty("dead", dead);
  RecordProperty("excluded", excluded);
}

TEST(Hosts, AThousandHostsHaveTheirThreeFaultsNamed) {
  Cluster cluster(1024, 2);
  const Words found = cluster.run([](const Trial& trial, const End& own, const End&) {
    Answer answer = Cluster::good();
    if (is(own, 7, 1) && (trial.packet == 0 || trial.packet > 1024))
      return Cluster::bad(Why::packets_lost);
    if (is(own, 31, 2)) answer.rate = 11.8;
    if (is(own, 500, 2)) answer.result.result = Outcome::corrupt;
    return answer;
  });
  EXPECT_EQ(found,
            (Words{"nic mtu-black-hole n7", "nic network-corruption n500", "nic nic-slow n31"}));
  EXPECT_TRUE(contains(cluster.survey.blames[0].text, "packets of 1024 bytes pass"));
  EXPECT_TRUE(contains(cluster.survey.blames[2].text, "sends 11.8 GB/s, and peers 48"));
  EXPECT_EQ(cluster.hosts_with_faults(), (Words{"n7", "n31", "n500"}));
  EXPECT_LT(cluster.survey.pairs_tested.size(), 4000U);
}

TEST(Hosts, WhatIsBetweenHostsIsHeldAgainstNone) {
  const auto expect = [](int hosts, const Cluster::Rule& rule, const Words& blames) {
    Cluster cluster(hosts, 2);
    for (Host& host : cluster.survey.hosts) host.leaf = std::to_string(host.rank / 4);
    EXPECT_EQ(cluster.run(rule), blames);
    EXPECT_EQ(cluster.hosts_with_faults(), Words{});
  };
  const auto unless = [](bool fails) { return fails ? Cluster::bad() : Cluster::good(); };
  expect(12, [&](auto&, auto&, auto&) { return unless(false); }, {});
  expect(12, [&](auto&, auto& own, auto&) { return unless(own.port == 2); },
         {"rail nic-unreachable 12"});
  expect(2, [&](auto&, auto& own, auto&) { return unless(is(own, 1, 1)); },
         {"either nic-unreachable n0,n1"});
  expect(12,
         [&](auto&, auto& own, auto& other) {
           return unless(own.port == 1 && own.host < 4 && other.host >= 4);
         },
         {"leaf switch-fault n0,n1,n2,n3"});
  expect(12, [&](auto&, auto& own, auto&) { return unless(own.port == 1 && own.host >= 8); },
         {"leaf switch-fault n8,n9,n10,n11"});
  expect(12,
         [&](auto&, auto& own, auto& other) { return unless(is(own, 4, 1) && is(other, 5, 1)); },
         {"path switch-fault n4,n5"});
  // A setting is the job's.
  expect(12, [&](auto&, auto& own, auto&) { return unless(is(own, 3, 1) && own.gid != 5); },
         {"nic nic-unreachable n3"});
}

TEST(Hosts, AMinorityIsSlowAndAMajorityIsNot) {
  for (const std::size_t slow : {3U, 6U}) {
    Cluster cluster(8, 1);
    const auto is_slow = [&](const End& end) {
      return slow == 3 ? end.host % 2 == 1 && end.host < 6 : end.host < 6;
    };
    const Words found = cluster.run([&](auto&, const End& own, const End& other) {
      return Answer{{.result = Outcome::pass}, {}, is_slow(own) || is_slow(other) ? 20.0 : 48.0};
    });
    EXPECT_EQ(found, (slow == 3 ? Words{"nic nic-slow n1", "nic nic-slow n3", "nic nic-slow n5"}
                                : Words{}));
  }
}

TEST(Hosts, ASmallerMtuHidesNoBlackHole) {
  for (const unsigned small : {0b000001U, 0b010100U, 0b110101U}) {
    Cluster cluster(6, 0);
    const auto mtu = [&](const End& end) { return (small >> end.host & 1) != 0 ? 1500 : 9000; };
    for (std::size_t i = 0; i < 6; ++i) cluster.survey.hosts[i].ports[0].mtu = mtu({i});
    const Words found = cluster.run([&](const Trial& trial, const End& own, const End& other) {
      const int size = trial.packet > 0 ? trial.packet : std::min(mtu(own), mtu(other));
      return own.host == 3 && size > 1500 ? Cluster::bad(Why::packets_lost) : Cluster::good();
    });
    EXPECT_EQ(found,
              (Words{"rail mtu-black-hole ", small == 0b110101U ? "either mtu-black-hole n1,n3"
                                                                : "nic mtu-black-hole n3"}));
  }
}

TEST(Hosts, ASmallerMtuExcusesOnlyWhatItCanCost) {
  for (const double rate : {0.1, 0.01}) {
    Cluster cluster(6, 0);
    for (Host& host : cluster.survey.hosts) host.ports[0].mtu = host.rank == 2 ? 1500 : 9000;
    cluster.run([&](auto&, const End& own, const End& other) {
      return Answer{{.result = Outcome::pass}, {}, own.host == 2 || other.host == 2 ? rate : 0.6};
    });
    EXPECT_EQ(cluster.hosts_with_faults(), rate == 0.1 ? Words{} : Words{"n2"});
  }
}

TEST(Hosts, AnInterfaceIsKnownByItsHostOrItsAddress) {
  const auto own = [](const std::string& host, const std::string& name,
                      const std::string& address) {
    Words names;
    for (const NetworkInterface& each :
         own_interfaces({NetworkInterface::of("n1", "eth0", "02:01").id,
                         NetworkInterface::of("n2", "lo", "00:00").id},
                        host, {NetworkInterface::of(host, name, address)}))
      names.push_back(each.name);
    return names;
  };
  EXPECT_EQ(own("n1", "eth0", "02:99"), Words{"eth0"});
  EXPECT_EQ(own("n1", "veth7", "02:99"), Words{"eth0"});
  EXPECT_EQ(own("renamed", "ens5", "02:01"), Words{"ens5"});
  EXPECT_EQ(own("n3", "eth0", "02:99"), Words{});
  EXPECT_EQ(own("n3", "lo", "00:00"), Words{});
}

TEST(Hosts, RedactionLeavesNoHostOrSwitchNamed) {
  Cluster cluster(16, 2);
  for (Host& host : cluster.survey.hosts) {
    host.name = fmt::format("zq{:02}.lab.example", host.rank);
    host.leaf = fmt::format("zqleaf{}", host.rank / 4);
  }
  cluster.run([](auto&, const End& own, auto&) {
    return (own.port == 1 && own.host >= 12) || is(own, 2, 2) ? Cluster::bad() : Cluster::good();
  });
  Report report;
  report.machine.network = network_of(cluster.survey);
  report.machine.blames = cluster.survey.blames;
  report.summary = join_verdicts(report.machine);
  ASSERT_TRUE(contains(report_to_json(report), "zq[12-15].lab.example: leaf switch zqleaf3"));
  const std::string json = report_to_json(redact::without_identities(report, {}));
  EXPECT_FALSE(contains(json, "zq")) << json;
  EXPECT_TRUE(contains(json, "redacted-host-[13-16]: leaf switch"));
  EXPECT_TRUE(contains(json, "redacted-host-3: NIC"));

  // What a host stores names a partner.
  Report stored;
  for (const PortResult& each : cluster.survey.hosts[2].results)
    stored.machine.note(each.probe.reason);
  ASSERT_TRUE(contains(report_to_json(stored), "zq"));
  EXPECT_FALSE(contains(report_to_json(redact::without_identities(stored, {})), "zq"));
}

TEST(Hosts, ABusyMomentMakesNoHostSlow) {
  Cluster cluster(5, 1);
  int timed = 0;
  // After the first pair, everything runs at a third.
  EXPECT_EQ(cluster.run([&](const Trial& trial, auto&, auto&) {
    return Answer{
        {.result = Outcome::pass}, {}, is_timed(trial.test) && ++timed <= 4 ? 48.0 : 16.0};
  }),
            Words{});
}

TEST(Hosts, AHostIsNamedOnceForAllItsNics) {
  Cluster cluster(6, 3);
  EXPECT_EQ(cluster.run([](auto&, const End& own, auto&) {
    return own.host == 2 && own.port > 0 ? Cluster::bad() : Cluster::good();
  }),
            Words{"host nic-unreachable n2"});
}

TEST(Hosts, SwappedCablesReachTheOtherRail) {
  Cluster cluster(6, 3);
  const auto rail = [](const End& end) {
    return end.host == 2 && has(std::array{1, 2}, end.port) ? 3 - end.port : end.port;
  };
  EXPECT_EQ(cluster.run([&](auto&, auto& own, auto& other) {
    return rail(own) == rail(other) ? Cluster::good() : Cluster::bad();
  }),
            (Words{"nic cables-swapped n2", "nic cables-swapped n2"}));
  EXPECT_TRUE(contains(cluster.survey.notes.at(0), "NCCL_CROSS_NIC=0"));
}

TEST(Hosts, RailsFollowSubnetsAndNeverNames) {
  Cluster cluster(5, 2);
  for (Host& host : cluster.survey.hosts)
    std::tie(host.ports[1].subnet, host.ports[2].subnet) =
        host.rank == 3 ? std::pair("b", "a") : std::pair("a", "b");
  EXPECT_EQ(cluster.run([&](auto&, auto& own, auto& other) {
    return cluster.survey.port(own).subnet == cluster.survey.port(other).subnet ? Cluster::good()
                                                                                : Cluster::bad();
  }),
            Words{});
}

TEST(Hosts, OnlyAHostOfTheSameKindMustHaveEveryRail) {
  Cluster cluster(6, 2);
  cluster.survey.hosts[1].ports[1].down = true;
  cluster.survey.hosts[4].ports.resize(1);
  cluster.survey.hosts[4].kind = "another";
  EXPECT_EQ(cluster.run([](auto&, auto&, auto&) { return Cluster::good(); }),
            Words{"nic nic-port-down n1"});
  EXPECT_EQ(cluster.hosts_with_faults(), Words{"n1"});
}

TEST(Hosts, ALostHostOrARefusalCostsItsPartnersNothing) {
  Cluster cluster(7, 1);
  const Words found = cluster.run([&](auto&, const End& own, const End& other) -> Answer {
    if (own.host == 2) cluster.survey.hosts[2].lost = "was lost";
    if (own.host == 2) return {{.code = Why::after_failure}};
    if (is(own, 4, 1)) return {{.reason = "no memory", .code = Why::memlock}};
    if (own.host == 5) return Cluster::bad(Why::worker_died);
    return other.host == 2 || other.host == 5 ? Cluster::bad() : Cluster::good();
  });
  EXPECT_EQ(found, Words{"host host-failed n5"});
  for (const std::size_t host : {0U, 1U, 3U, 6U}) {
    EXPECT_EQ(cluster.survey.hosts[host].results.size(), 3U);
    for (const PortResult& result : cluster.survey.hosts[host].results)
      EXPECT_TRUE(result.probe.passed()) << host;
  }
  EXPECT_EQ(cluster.survey.hosts[4].results.back().probe.code, Why::memlock);
}

TEST(Hosts, AFailureThatDoesNotRepeatIsANoteUnlessDataWasWrong) {
  for (const Outcome outcome : {Outcome::error, Outcome::corrupt}) {
    Cluster cluster(6, 0);
    bool first = true;
    const Words found = cluster.run([&](auto&, auto&, auto&) {
      return std::exchange(first, false) ? Answer{{.result = outcome}} : Cluster::good();
    });
    EXPECT_EQ(found,
              outcome == Outcome::error ? Words{} : Words{"either network-corruption n0,n1"});
    EXPECT_EQ(cluster.survey.notes.size(), outcome == Outcome::error ? 1U : 0U);
  }
}

TEST(Hosts, TheOddNcclIsNamedAndTheRestRunTogether) {
  Cluster cluster(5, 0);
  for (Host& host : cluster.survey.hosts)
    host.ports.push_back(
        {.kind = PortKind::nccl, .used = true, .subnet = host.rank == 1 ? "2.21.5" : "2.28.9"});
  std::size_t most = 0;
  EXPECT_EQ(cluster.run([&](const Trial& trial, auto&, auto&) {
    return most = std::max(most, trial.ends.size()), Cluster::good();
  }),
            Words{"host nccl-version n1"});
  EXPECT_EQ(most, 4U);
}

TEST(Hosts, TimedTrialsHaveTheirPortsToThemselves) {
  const auto waves = [](NetTest test) {
    return waves_of({{test, {{0, 1}, {1, 1}}}, {test, {{0, 2}, {1, 2}}}, {test, {{0, 1}, {2, 1}}}})
        .size();
  };
  EXPECT_EQ(
      std::tuple(waves(NetTest::rdma), waves(NetTest::rdma_speed), waves(NetTest::gpu_memory)),
      std::tuple(1U, 2U, 3U));
}

}  // namespace
}  // namespace p2pdoctor::hosts
