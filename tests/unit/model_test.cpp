#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/inventory/merge.hpp"
#include "model/report/json.hpp"

namespace p2pdoctor {
namespace {

TEST(BusId, EverySpellingIsOneAddress) {
  for (const auto* text : {"0a:00.0", "0000:0a:00.0", "00000000:0A:00.0", "0000:0a:00"}) {
    EXPECT_EQ(BusId::parse(text).value().text(), "0000:0a:00.0") << text;
  }
  for (const auto* text : {"", "0a", "100:00.0", "0a:20.0", "0a:00.8", "pci0000:00"})
    EXPECT_FALSE(BusId::parse(text)) << text;
}

TEST(Text, ListsAndSizes) {
  EXPECT_EQ(gpu_list({3}), "GPU 3");
  EXPECT_EQ(gpu_list({0, 1, 2, 4, 5}), "GPUs 0-2, 4, 5");
  EXPECT_EQ(size_text(256 << 20), "256 MiB");
  EXPECT_EQ(printable("a\033[1m\xc2\x9b\xc3\xa9"), "a [1m \xc3\xa9");
}

TEST(Merge, FillsOnlyGaps) {
  Gpu ours;
  Gpu theirs;
  ours.name.set("ours", {});
  theirs.name.set("theirs", {});
  theirs.link.width.set(8, {"NVML"});
  fill_gaps(ours, theirs);
  EXPECT_EQ(*ours.name, "ours");
  EXPECT_EQ(ours.link.width.evidence().source, "NVML");
}

RC_GTEST_PROP(Json, AReportSurvivesARoundTrip,
              (const std::string& name, std::uint16_t line, bool claimed)) {
  Report report;
  report.machine.ensure_gpu({0, 1, 0, 0}).name.set("x" + name, {"file", line, name});
  report.machine.ensure_gpu({0x10000, 2, 0, 0});
  report.machine.ensure_pair(1, 0).claimed.set(claimed, {"CUDA"});
  const std::string json = report_to_json(report);
  RC_ASSERT(report_to_json(report_from_json(json)) == json);
}

TEST(Json, DamageIsRefusedWithItsPlace) {
  const auto complaint = [](const std::string& json) -> std::string {
    try {
      report_from_json(json);
      return "accepted";
    } catch (const InputError& error) {
      return error.what();
    }
  };
  EXPECT_EQ(complaint(R"({"schema": 1, "gpus": [], "a later key": 5})"), "accepted");
  EXPECT_EQ(complaint(R"({"schema": 1, "gpus": [{"name": 5}]})"), "gpus: name: expected text");
  EXPECT_TRUE(
      contains(complaint(R"({"schema": 1, "gpus": [], "pairs": [{"to": 1}]})"), "not in its list"));
  EXPECT_TRUE(contains(complaint(R"({"schema": 2, "gpus": []})"), "upgrade"));
  EXPECT_TRUE(contains(complaint("{\"a\":" + std::string(100000, '[')), "nested"));
}

}  // namespace
}  // namespace p2pdoctor
