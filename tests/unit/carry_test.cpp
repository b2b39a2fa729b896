#include <gtest/gtest.h>

#include "store/verdicts.hpp"

namespace p2pdoctor {
namespace {

Machine stored_at(const std::string& time, Outcome result, const std::string& tested_at) {
  Machine machine;
  machine.time = time;
  machine.system.boot_id.set("boot", {});
  machine.ensure_gpu({0, 1, 0, 0});
  Gpu& gpu = machine.ensure_gpu({0, 2, 0, 0});
  gpu.verdict = result == Outcome::pass ? GpuVerdict::ok : GpuVerdict::faulty;
  Pair& pair = machine.ensure_pair(0, 1);
  pair.probes = {{"copy-read", result}};
  pair.settle(true);
  gpu.tested_at = pair.tested_at = tested_at;
  return machine;
}

// Root's passive check is the newest verdict, and a user's folder holds the newest test.
TEST(Carry, ACarriedPassYieldsToALaterFault) {
  Machine roots = stored_at("2024-03", Outcome::pass, "2024-01");
  store::carry_everything(roots, stored_at("2024-02", Outcome::corrupt, "2024-02"));
  EXPECT_EQ(roots.pair(0, 1)->verdict, PairVerdict::corrupt);
  EXPECT_EQ(roots.gpu(1).verdict, GpuVerdict::faulty);
}

TEST(Carry, AFreshTestWinsThoughTheClockWentBack) {
  Machine fresh = stored_at("2024-01", Outcome::corrupt, "2024-01");
  store::carry_everything(fresh, stored_at("2024-02", Outcome::pass, "2024-02"));
  EXPECT_EQ(fresh.pair(0, 1)->verdict, PairVerdict::corrupt);
}

}  // namespace
}  // namespace p2pdoctor
