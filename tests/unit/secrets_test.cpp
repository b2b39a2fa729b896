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

std::string random_word(std::size_t length, const std::string& letters) {
  return *rc::gen::container<std::string>(length,
                                          rc::gen::resize(100, rc::gen::elementOf(letters)));
}

const std::string small_letters = "abcdefghijklmnopqrstuvwxyz";
const std::string base62 = small_letters + "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

// A secret, and the words that hold it.
std::pair<std::string, std::string> any_secret() {
  static const std::vector<std::string> places{"WANDB_API_KEY={}",
                                               "export my_var={}",
                                               "SOME_SETTING='a {} b'",
                                               "NCCL_OURS={}",
                                               "--api-key {}",
                                               "--hf_token={}",
                                               "['--password', '{}']",
                                               "api_key=['{}']",
                                               R"({{"client_secret": "{}"}})",
                                               R"({{\"token\":\"{}\"}})",
                                               "{{'DATABASE': '{}'}}",
                                               "redis://:{}@cache:6379/0",
                                               "https://me:a/{}@example.org/x",
                                               "https://{}@example.org",
                                               "/v1/files?a=1&sig={}",
                                               "-H 'Authorization: Bearer {}'",
                                               "curl -u me:{}",
                                               "sshpass -p {} ssh",
                                               "password: {}",
                                               "hooks.slack.com/services/T0/B0/{}",
                                               "Server=db;Pwd={};",
                                               "NCCL_NET=s3://me:{}@store"};
  static const std::vector<std::string> prefixes{"hf_",    "ghp_", "sk-proj-", "xoxb-", "glpat-",
                                                 "nvapi-", "AIza", "eyJ",      "AKIA"};
  switch (*rc::gen::resize(100, rc::gen::inRange(0, 4))) {
    case 0: {
      const std::string tail = "Q7" + random_word(18, base62);
      return {tail, *rc::gen::resize(100, rc::gen::elementOf(prefixes)) + tail};
    }
    case 1: {
      const std::string key =
          "7" + random_word(39, *rc::gen::element(base62, std::string("0123456789abcdef")));
      return {key, key};
    }
    default:
      const std::string word = "zq" + random_word(8, small_letters);
      return {word,
              fmt::format(fmt::runtime(*rc::gen::resize(100, rc::gen::elementOf(places))), word)};
  }
}

std::string with_each_line_ending_in(const std::string& text, const std::string& words) {
  std::string planted;
  for (const auto line : split(text, "\n"))
    planted += fmt::format("{}{}\n", line, *rc::gen::arbitrary<bool>() ? " " + words : "");
  return planted + "env NCCL_DEBUG=INFO " + words + "\nRuntimeError: no luck with " + words + "\n";
}

std::string unpacked(const std::string& markdown) {
  return report_to_json(unpack_report(markdown.substr(markdown.rfind(packed_prefix))));
}

bool is_json(const std::string& paste) { return contains(paste, "{\""); }

RC_GTEST_PROP(Secrets, NoneSurvivesFromAnyInputToAnyOutput, ()) {
  const auto [secret, words] = any_secret();
  const auto& [name, paste] = *rc::gen::resize(100, rc::gen::elementOf(pastes()));
  RC_PRE(!is_json(paste));
  RC_LOG() << name << ": " << words << "\n";
  const Report report = explained(with_each_line_ending_in(paste, words));
  const std::string markdown = render::as_markdown(report);
  for (const std::string& output : {markdown, unpacked(markdown), report_to_json(report),
                                    render::as_html(report), render::as_text(report, false)})
    RC_ASSERT(!contains(output, secret));
}

RC_GTEST_PROP(Secrets, NoneSurvivesFromASavedReportOrALiveMachine, ()) {
  const auto [secret, words] = any_secret();
  Machine machine;
  machine.system.environment = {
      {"NCCL_EXTRA", secret, {"environment", {}, "NCCL_EXTRA=" + secret}}};
  machine.system.cmdline.set("ro password=" + secret, {"/proc/cmdline"});
  machine.record({.evidence = {"kernel log", 1, "Xid 13, name=" + words}});
  RC_ASSERT(!contains(report_to_json(explained(report_to_json({.machine = machine}))), secret));
  redact::remove_secrets(machine);
  RC_ASSERT(!contains(report_to_json({.machine = machine}), secret));
}

RC_GTEST_PROP(Secrets, ThePackedLineHoldsOnlyWhatThePageShows, ()) {
  const auto& [name, paste] = *rc::gen::resize(100, rc::gen::elementOf(pastes()));
  RC_PRE(!is_json(paste));
  std::string marked;
  int marks = 0;
  for (const auto line : split(paste, "\n"))
    marked += fmt::format("{}{}\n", line,
                          *rc::gen::arbitrary<bool>() ? fmt::format(" zq{}x", marks++) : "");
  const std::string markdown = render::as_markdown(explained(marked));
  const std::string packed = unpacked(markdown);
  for (int mark = 0; mark < marks; ++mark) {
    const std::string word = fmt::format("zq{}x", mark);
    RC_ASSERT(!contains(packed, word) || contains(markdown, word));
  }
}

TEST(Secrets, WhatADiagnosisNeedsStays) {
  for (const char* line :
       {"NCCL_P2P_DISABLE=1 NCCL_IB_HCA=^=mlx5_0,mlx5_1 CUDA_VISIBLE_DEVICES=0,1 torchrun",
        "WorkNCCL(SeqNum=7, OpType=ALLREDUCE, NumelIn=1024, Timeout(ms)=600000) ran",
        "undefined symbol: _ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_ib",
        "GPU-3f1c2a9e-77b0-4c1d-9e55-0a1b2c3d4e5f on rocex0002c90300a1b2c3",
        "--tokenizer meta/llama --max-num-batched-tokens 8192 at tcp://node7:29500",
        "/usr/lib/python3.10/site-packages/torch/distributed/distributed_c10d.py line 12",
        "BOOT_IMAGE=/vmlinuz ro iommu=pt pci=disable_acs_redir=0000:03:08.0;0000:03:10.0",
        "For debugging consider passing CUDA_LAUNCH_BLOCKING=1.",
        "ProcessGroupNCCL::WorkNCCL cudaErrorPeerAccessAlreadyEnabled p2pBandwidthLatencyTest"})
    EXPECT_EQ(redact::without_secrets(line), line);
}

}  // namespace
}  // namespace p2pdoctor
