// NCCL's level, on switches that the simulator does not build.

#include "remedy/avoidance.hpp"

#include <gtest/gtest.h>

namespace p2pdoctor {
namespace {

// GPUs 0 and 1 share the lower tier of a switch, and the broken pair 0-2 crosses the upper one.
std::string setting_for_two_tiers(std::optional<int> vendor) {
  Machine machine;
  machine.gpus.resize(3);
  machine.ensure_pair(0, 1).path.set(PathClass::pix, {});
  machine.ensure_pair(0, 2).path.set(PathClass::pxb, {});
  if (vendor) machine.pci.emplace_back().vendor = vendor;
  const Setting first =
      remedy::settings_for({.machine = machine}, {{0, 2}}, remedy::Means::variables).at(0);
  return first.name + "=" + first.value;
}

TEST(Avoidance, PixIsOfferedOnlyWhereNcclKeepsTheTiersApart) {
  EXPECT_EQ(setting_for_two_tiers(0x10b5), "NCCL_P2P_LEVEL=PIX");
  EXPECT_EQ(setting_for_two_tiers(0x1000), "NCCL_P2P_DISABLE=1");
  EXPECT_EQ(setting_for_two_tiers(std::nullopt), "NCCL_P2P_DISABLE=1");
}

}  // namespace
}  // namespace p2pdoctor
