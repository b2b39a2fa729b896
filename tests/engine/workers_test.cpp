// What a check does to start quickly must cost it nothing.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "engine/check/check.hpp"
#include "world.hpp"

namespace p2pdoctor::fake {
namespace {

bool opens_importer(const std::string& role, const probe::Request& request) {
  return role == probe::role::importer && request.job == probe::job::open;
}

TEST(Workers, TheImporterOpensEachGpuOnceAndOnlyAfterItHasPassed) {
  World world;
  world.defects = {{{1}, "alone"}};
  Cards tested;
  Cards opened;
  world.on_trial = [&](const Trial& trial) { add_once(tested, trial.cards.front()); };
  world.answers = [&](const std::string& role, const probe::Request& request) {
    if (!opens_importer(role, request)) return true;
    opened.push_back(request.gpus.front().index);
    EXPECT_TRUE(has(tested, opened.back()));
    return true;
  };
  engine::check(world.host(), {});
  EXPECT_EQ(opened, (Cards{0, 2}));
}

TEST(Workers, NoImporterTakesAGpuInExclusiveMode) {
  World world;
  world.exclusive = true;
  std::set<std::string> roles;
  world.answers = [&](const std::string& role, const probe::Request&) {
    roles.insert(role);
    return true;
  };
  engine::check(world.host(), {});
  EXPECT_EQ(roles, (std::set<std::string>{probe::role::cuda, probe::role::nvml}));
}

TEST(Workers, AnImporterThatHangsAtItsStartIsNeverOk) {
  World world;
  world.answers = std::not_fn(opens_importer);
  const Report report = engine::check(world.host(), {});
  EXPECT_NE(report.verdict(), Verdict::ok);
  for (const Pair& pair : report.machine.pairs) EXPECT_NE(pair.verdict, PairVerdict::verified);
}

TEST(Workers, OnlyBenchmarksGetManyQueuesAlsoWhenACheckRepeatsThem) {
  constexpr const char* two_way = "device_to_device_bidirectional_memcpy_write_ce";
  World world;
  const engine::Platform host = world.host();
  std::map<std::string, std::set<bool>> one_queue;
  world.answers = [&](const std::string&, const probe::Request& request) {
    one_queue[request.test.empty() ? request.job : request.test].insert(request.one_queue);
    return true;
  };
  world.defects = {{{0, 1}, two_way}};
  engine::check(host, {.benchmarks = {{{find_benchmark(two_way)}}}});
  EXPECT_EQ(one_queue["open"], std::set{false});
  one_queue.clear();
  engine::check(host, {});
  EXPECT_EQ(one_queue["alone"], std::set{true});
  EXPECT_EQ(one_queue[two_way], std::set{false});
}

}  // namespace
}  // namespace p2pdoctor::fake
