#include "redact/redact.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.hpp"
#include "model/report/json.hpp"
#include "pastes.hpp"
#include "render/formats.hpp"

namespace p2pdoctor {
namespace {

struct Planting {
  std::string secret;
  std::vector<std::string> places;  // each a line with {0} for the secret
};

int any_number(int below) { return *rc::gen::resize(100, rc::gen::inRange(1, below)); }

std::vector<Planting> plantings() {
  const std::vector<std::string> anywhere{
      "RuntimeError: CUDA error: unknown error at {0}.",
      "box:1:1 [0] x.cc:1 NCCL WARN Connect to {0}<4455> failed", "export NCCL_COMM_ID={0}:29500",
      "Kernel command line: ro iommu=pt ip={0}::x nfsroot={0}:/x",
      "BOOT_IMAGE=/vmlinuz BOOTIF={0} quiet"};
  const std::string error =
      "RuntimeError: CUDA error: uncorrectable ECC error encountered near {0}";
  return {
      {fmt::format("zq{}node", any_number(9999)),
       {"2025-03-03T10:00:01+0000 {0} python[123]: " + error, "Mar  3 10:00:01 {0} job: " + error,
        "[{0}:4455] " + error, "{0}: " + error, "{0}:7:7 [0] x.cc:1 NCCL WARN broke on {0}",
        "host      : {0}\nrank      : 1 (local_rank: 1)\n" + error,
        "srun: error: {0}: task 1: Killed", "OSError: /home/{0}/data is missing", anywhere[1],
        anywhere[2], anywhere[3],
        "The client socket has timed out after 9s: connect to ({0}, 29500)."}},
      {fmt::format("10.{}.{}.{}", any_number(255), any_number(255), any_number(255)), anywhere},
      {fmt::format("2001:db8:{:x}::{:x}", any_number(65535), any_number(65535)), anywhere},
      {fmt::format("fd00:1:2:3:4:5:6:{:x}", any_number(65535)), anywhere},
      {fmt::format("3c:ec:ef:{:02x}:{:02x}:7a", any_number(255), any_number(255)), anywhere},
      {fmt::format("3c-ec-ef-{:02x}-{:02x}-7a", any_number(255), any_number(255)), anywhere},
      {fmt::format("files{}.lab.{}", any_number(99),
                   *rc::gen::element("example", "edu", "de", "internal")),
       anywhere}};
}

RC_GTEST_PROP(Redaction, NoPlantedNameOrAddressSurvivesPackedOrNot, ()) {
  for (const auto& [secret, places] : plantings()) {
    const std::string line = fmt::format(fmt::runtime(*rc::gen::elementOf(places)), secret);
    RC_LOG() << line << "\n";
    const std::string markdown =
        render::as_markdown(redact::without_identities(explained(line + "\n"), {}));
    const std::string packed =
        report_to_json(unpack_report(markdown.substr(markdown.find(packed_prefix))));
    RC_ASSERT(!contains(markdown + packed, secret));
  }
}

TEST(Redaction, ChangesNoDiagnosisAndKeepsHostsApart) {
  for (const auto& [name, text] : pastes()) {
    const Report report = explained(text);
    EXPECT_EQ(causes_of(explained(report_to_json(redact::without_identities(report, {})))),
              causes_of(report))
        << name;
  }
  const Report redacted = redact::without_identities(explained(pastes().at("rank-stalls")), {});
  EXPECT_EQ(redacted.findings.at(0).hosts, std::vector<std::string>{"redacted-host-2"});
}

TEST(Redaction, LeavesWhatOnlyLooksLikeAnAddress) {
  const std::string line =
      "RuntimeError: c10::Error in torch.distributed.run at init.cc:12, 0000:03:00.0, 10:00:01, "
      "driver 550.54.15";
  EXPECT_EQ(redact::without_identities(explained(line), {}).machine.failure()->text, line);
}

}  // namespace
}  // namespace p2pdoctor
