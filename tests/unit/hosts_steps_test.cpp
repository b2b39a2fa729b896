// Something goes wrong in one trial of a run of `hosts`, for each trial in turn.

#include <gtest/gtest.h>

#include "cluster.hpp"

namespace p2pdoctor::hosts {
namespace {

// Its run takes every kind of step. Host 1 is slow at first, and so is timed again.
struct Eventful : Cluster {
  Eventful() : Cluster(6, 2) {
    for (Host& host : survey.hosts) {
      host.ports[1].has_gpu = true;
      host.ports.push_back({.kind = PortKind::nvlink, .used = true, .subnet = "clique"});
      host.ports.push_back({.kind = PortKind::nccl, .used = true, .subnet = "2.28.9"});
    }
  }

  // The answer with that number is replaced. Returns whether there was one.
  bool spoil(int step, const std::function<Answer(const End&)>& instead) {
    int steps = 0;
    int timed = 0;
    found = run([&](const Trial& trial, const End& own, const End&) -> Answer {
      const auto is_out = [&](const End& end) { return !survey.hosts[end.host].takes_part(); };
      if (std::ranges::any_of(trial.ends, is_out)) return {{.code = Why::after_failure}};
      Answer answer = good();
      if (is_timed(trial.test) && is(own, 1, 1) && ++timed <= 6) answer.rate = 10;
      if (steps++ != step) return answer;
      struck = own.host;
      return instead(own);
    });
    return steps > step;
  }

  Words found;
  std::size_t struck = 0;
};

void at_each_step(const std::function<Answer(Eventful&, const End&)>& instead,
                  const std::function<void(const Eventful&)>& expect) {
  int step = 0;
  for (;; ++step) {
    Eventful cluster;
    const bool happened =
        cluster.spoil(step, [&](const End& end) { return instead(cluster, end); });
    SCOPED_TRACE(fmt::format("step {}: {}", step, join(cluster.found, "; ")));
    if (!happened) {
      EXPECT_EQ(cluster.network().count(Verdict::ok), 6U);
      break;
    }
    expect(cluster);
  }
  EXPECT_GT(step, 100);
}

TEST(HostsAtEachStep, WrongDataIsNeverOk) {
  at_each_step([](auto&, auto&) { return Answer{{.result = Outcome::corrupt}}; },
               [](const Eventful& cluster) {
                 EXPECT_TRUE(contains(join(cluster.found, ";"), "network-corruption"));
                 EXPECT_NE(cluster.network().hosts[cluster.struck].verdict, Verdict::ok);
                 for (const std::string& name : cluster.network().exclude())
                   EXPECT_EQ(name, cluster.survey.hosts[cluster.struck].name);
               });
}

TEST(HostsAtEachStep, ADeadWorkerIsHeldAgainstItsHostAlone) {
  at_each_step([](auto&, auto&) { return Cluster::bad(Why::worker_died); },
               [](const Eventful& cluster) {
                 const std::string& name = cluster.survey.hosts[cluster.struck].name;
                 EXPECT_EQ(cluster.found, Words{"host host-failed " + name});
                 EXPECT_EQ(cluster.hosts_with_faults(), Words{name});
               });
}

TEST(HostsAtEachStep, ALostHostIsExcludedAndNoFaultIsStored) {
  at_each_step(
      [](Eventful& cluster, const End& end) {
        cluster.survey.hosts[end.host].lost = "was lost";
        return Answer{{.code = Why::after_failure}};
      },
      [](const Eventful& cluster) {
        EXPECT_EQ(cluster.found, Words{});
        EXPECT_EQ(cluster.hosts_with_faults(), Words{});
        EXPECT_EQ(cluster.network().exclude(), Words{cluster.survey.hosts[cluster.struck].name});
      });
}

TEST(HostsAtEachStep, OneFailureExcludesNobodyAndIsNeverUnsaid) {
  at_each_step([](auto&, auto&) { return Cluster::bad(); },
               [](const Eventful& cluster) {
                 EXPECT_EQ(cluster.hosts_with_faults(), Words{});
                 EXPECT_EQ(cluster.network().exclude(), Words{});
                 EXPECT_EQ(cluster.found.size() + cluster.survey.notes.size(), 1U);
               });
}

// Host 1 is slow, and fails from the time when that is looked at again.
TEST(HostsTimedAgain, AFailureThatRepeatsOutweighsOneGoodTime) {
  Cluster cluster(6, 1);
  int timed = 0;
  const Words found = cluster.run([&](const Trial& trial, const End& own, const End&) {
    if (!is_timed(trial.test) || own.host != 1) return Cluster::good();
    if (++timed <= 6) return Answer{{.result = Outcome::pass}, {}, 10.0};
    return timed == 7 ? Cluster::good() : Cluster::bad();
  });
  EXPECT_EQ(found, Words{"nic nic-unreachable n1"});
}

TEST(HostsTimedAgain, TheRateThatClearsAHostIsTheOneStored) {
  Eventful cluster;
  cluster.spoil(-1, {});
  for (const PortResult& result : cluster.survey.hosts[1].results)
    EXPECT_EQ(result.rate, is_timed(result.test) ? std::optional(48.0) : std::nullopt);
}

}  // namespace
}  // namespace p2pdoctor::hosts
