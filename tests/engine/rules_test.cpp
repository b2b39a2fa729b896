// Stories that are too rare, or too particular, to be left to chance.

#include <gtest/gtest.h>

#include "../unit/scratch.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/protect/protection.hpp"
#include "engine/status/status.hpp"
#include "judge/report.hpp"
#include "model/report/json.hpp"
#include "render/formats.hpp"
#include "world.hpp"

namespace p2pdoctor::fake {
namespace {

constexpr const char* peer_write = "device_to_device_memcpy_write_ce";
constexpr const char* all_to_one = "all_to_one_write_ce";

class Rules : public WithFolder {
 protected:
  Report check(const engine::CheckOptions& options = {}) { return engine::check(host, options); }
  Report bench(const char* test, std::int64_t bytes = 0, const Requirements& required = {}) {
    return check({.required = required, .benchmarks = {{{find_benchmark(test)}, bytes}}});
  }
  Report status() { return engine::status(host); }
  PairVerdict pair(int from, int to) { return status().machine.pair(from, to)->verdict; }

  void freeze_in(const char* test, const engine::Platform& where) {
    world.kill_is_a_freeze = true;
    // The last pair's last probe comes just before the first benchmark.
    world.on_trial = [&](const Trial& trial) {
      if (trial.test == "managed" && trial.cards == Cards{2, 1}) world.tests_before_kill = 0;
    };
    EXPECT_THROW(engine::check(where, {.benchmarks = {{{find_benchmark(test)}}}}), Killed);
    world.on_trial = [&](const Trial& trial) { tried.insert(trial.test); };
  }

  World world;
  engine::Platform host = world.host({folder / "own", folder / "root"});
  engine::Platform root = world.host({folder / "root"});
  std::set<std::string> tried;
};

TEST_F(Rules, ASmallerBufferClearsNothing) {
  world.defects = {{{0, 1}, "copy-read", Effect::corrupt, 2 * mib}};
  check();
  world.capacity = mib;
  EXPECT_TRUE(contains(check().machine.pair(0, 1)->reason, "not at 64 MiB"));
  EXPECT_EQ(status().summary.state, State::corrupt);
}

TEST_F(Rules, OneCheckRepeatsTheBenchmarkThatFailedAtItsSize) {
  world.defects = {{{0, 1}, peer_write, Effect::corrupt, 200 * mib}};
  bench(peer_write, 256 * mib);
  EXPECT_EQ(bench(peer_write).summary.state, State::corrupt);
  EXPECT_EQ(check().summary.state, State::corrupt);
  world.defects.clear();
  EXPECT_EQ(check().summary.state, State::ok);
}

TEST_F(Rules, AFaultThatComesBackStandsUntilTheConditionsChange) {
  for (const State after_passing : {State::ok, State::corrupt}) {
    world.defects = {{{1, 2}, "vmm"}};
    check();
    world.defects.clear();
    EXPECT_EQ(check().summary.state, after_passing);
  }
  const auto history = status().machine.history;
  ASSERT_EQ(history.size(), 2U);
  EXPECT_TRUE(!history[0].cleared_at.empty() && history[1].stands && history[1].intermittent);
  ++world.acs;
  EXPECT_EQ(pair(1, 2), PairVerdict::corrupt);
  EXPECT_EQ(check().summary.state, State::ok);
}

TEST_F(Rules, TwentyFaultsAreRemembered) {
  for (int round = 0; round < 25; ++round) {
    world.defects = {{{0, 1}, "ipc"}};
    check();
    world.defects.clear();
    world.reboot();
    check();
    world.reboot();
  }
  EXPECT_EQ(check().machine.history.size(), 20U);
  EXPECT_EQ(status().summary.state, State::ok);
}

TEST_F(Rules, InLoopbackNoLinkIsSlow) {
  world.defects = {{{0}, peer_write, Effect::slow}};
  const bench::Plan plan{{find_benchmark(peer_write), find_benchmark("p2p_off_memcpy_ce")}};
  EXPECT_EQ(check({.loopback = 2, .benchmarks = plan}).summary.state, State::unproven);
  EXPECT_EQ(check({.benchmarks = plan}).summary.state, State::slow);
}

TEST_F(Rules, AShortfallStandsUntilItsFigureIsReachedOrLessIsAsked) {
  EXPECT_EQ(bench(peer_write, 0, {.min_bandwidth = 30}).summary.state, State::problem);
  bench("p2p_off_memcpy_ce");
  EXPECT_EQ(check().shortfalls.size(), 1U);
  EXPECT_EQ(status().summary.state, State::problem);
  bench(peer_write, 0, {.min_bandwidth = 20});
  EXPECT_EQ(status().summary.state, State::ok);
}

TEST_F(Rules, ADemandForGpusOutlivesAPlainCheckAndARestart) {
  world.present = {0, 1};
  check({.required = {.gpus = 3}});
  world.reboot();
  EXPECT_TRUE(contains(join(check().machine.notes, " "), "An earlier requirement holds"));
  EXPECT_EQ(status().summary.state, State::problem);
  world.present = {0, 1, 2};
  check();
  EXPECT_EQ(status().summary.state, State::ok);
}

TEST_F(Rules, TurningP2pOffIsARepairThatLastsWhileItIsOff) {
  world.defects = {{{0, 1}, "copy-read"}};
  check();
  world.offers_p2p = false;
  EXPECT_EQ(check().summary.state, State::ok);
  EXPECT_TRUE(status().summary.rows.at(0).suspended);
  world.offers_p2p = true;
  EXPECT_EQ(check({.passive = true}).summary.state, State::corrupt);
}

TEST_F(Rules, AFaultyGpuIsNoConcernOfACheckThatLeavesItOut) {
  world.defects = {{{2}, "alone"}};
  check();
  EXPECT_EQ(check({.gpus = {0, 1}}).summary.state, State::ok);
  EXPECT_EQ(status().summary.state, State::faulty);
}

TEST_F(Rules, AnXidStandsForAUserWhoCannotReadTheLog) {
  check();
  world.xids = {1};
  engine::check(root, {.passive = true});
  world.log_is_readable = false;
  EXPECT_EQ(status().summary.cause, "gpu-lost");
  EXPECT_EQ(check().summary.state, State::ok);
  world.log_is_readable = true;
  EXPECT_EQ(status().summary.state, State::ok);
  world.xids = {1, 1};
  EXPECT_EQ(status().summary.state, State::problem);
}

TEST_F(Rules, AFailedGroupNeverSendsAnyoneToLookElsewhere) {
  world.defects = {{{1}, all_to_one}};
  for (const Report& report : {bench(all_to_one), check(), status()}) {
    EXPECT_EQ(report.machine.groups.at(0).gpus, (std::vector{1, 0, 2}));
    EXPECT_EQ(report.machine.count_pairs(PairVerdict::verified), 6U);
    EXPECT_TRUE(render::as_markdown(report).starts_with("**P2P is broken."));
  }
  world.defects.clear();
  EXPECT_EQ(check({.gpus = {0, 1}}).summary.state, State::ok);
  EXPECT_EQ(status().summary.state, State::corrupt);
}

TEST_F(Rules, AFreezeAmongSeveralGpusGatesTheNextRun) {
  freeze_in(all_to_one, host);
  EXPECT_EQ(status().summary.state, State::hang);
  EXPECT_EQ(bench(all_to_one).summary.state, State::hang);
  EXPECT_EQ(check().summary.state, State::hang);
  EXPECT_FALSE(tried.contains(all_to_one));
  EXPECT_EQ(check({.force = {.marked = true}}).summary.state, State::ok);
  EXPECT_EQ(bench(all_to_one).summary.state, State::ok);
}

TEST_F(Rules, AFreezeInRootsJournalGatesAUsersCheck) {
  freeze_in(peer_write, root);
  const Report report = check();
  EXPECT_EQ(report.machine.pair(0, 1)->code, Why::froze);
  EXPECT_EQ(report.machine.pair(0, 1)->probes.size(), 1U);
  EXPECT_FALSE(tried.contains(peer_write));
  EXPECT_EQ(check({.force = {.marked = true}}).summary.state, State::ok);
  EXPECT_EQ(status().summary.state, State::ok);
  EXPECT_EQ(engine::status(root).summary.state, State::hang);
}

TEST_F(Rules, TakingOutTheCardThatFrozeIsARepair) {
  freeze_in(peer_write, host);
  world.present = {1, 2};
  world.reboot();
  EXPECT_EQ(check().summary.state, State::ok);
}

TEST_F(Rules, ForgettingLeavesUntestedEvenWhatRootHasStored) {
  world.defects = {{{0, 1}, "ipc"}};
  engine::check(root, {});
  engine::forget(host, "GPU-b-0");
  EXPECT_EQ((std::array{pair(0, 1), pair(1, 0), pair(0, 2)}),
            (std::array{PairVerdict::untested, PairVerdict::untested, PairVerdict::verified}));
  EXPECT_TRUE(status().machine.history.empty());
  EXPECT_THROW(engine::forget(host, "7"), InputError);
}

TEST_F(Rules, AUserIsToldThatRootWillNotSeeTheFault) {
  engine::check(root, {});
  world.defects = {{{0, 1}, "ipc"}};
  check();
  EXPECT_TRUE(contains(join(world.said, " "), "out of date for others"));
}

TEST_F(Rules, AClockSetBackReordersNothing) {
  check();
  store::Stored stored = host.store->load();
  for (ResultRef& result : stored.record.results) {
    Result moved = *result;
    moved.order += 86'400'000'000;
    result = std::make_shared<const Result>(moved);
  }
  host.store->save(stored.snapshots.at(0), stored.record);
  world.defects = {{{0, 1}, "ipc"}};
  check();
  EXPECT_EQ(status().summary.state, State::corrupt);
}

TEST_F(Rules, ProtectionChecksAgainOnlyWhereThatCouldHelp) {
  world.defects = {{{0, 1}, "ipc"}, {{2}, "alone"}};
  const remedy::HiddenPairs all{{0, 1}, {0, 2}, {1, 2}};
  EXPECT_EQ(engine::choose_protection(host, {}).hidden, all);
  world.on_trial = [&](const Trial& trial) { tried.insert(trial.test); };
  EXPECT_EQ(engine::choose_protection(host, {}).hidden, all);
  EXPECT_TRUE(tried.empty());
}

TEST_F(Rules, ASavedReportThatLeavesAPairOutIsNotOk) {
  Report report = check();
  report.machine.pairs.pop_back();
  report.machine.measurements.clear();
  Report saved = report_from_json(report_to_json(report));
  EXPECT_EQ(judge::summary_as_saved(saved).state, State::unknown);
  judge::conclude(report);
  EXPECT_EQ(report.summary.state, State::unknown);
}

}  // namespace
}  // namespace p2pdoctor::fake
