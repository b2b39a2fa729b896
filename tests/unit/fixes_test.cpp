// The fixes that people paste as root, and the tables behind them.

#include <gtest/gtest.h>

#include "diagnose/cause.hpp"
#include "diagnose/manual.hpp"
#include "diagnose/tables/products.hpp"
#include "pastes.hpp"

namespace p2pdoctor {
namespace {

const diagnose::Cause& cause_called(const std::string& id) {
  const auto& causes = diagnose::catalogue();
  return causes.at(static_cast<std::size_t>(std::ranges::find(causes, id, &diagnose::Cause::id) -
                                            causes.begin()));
}

// The action of the cause's first fix with this aim.
std::string first_action(const std::string& id, Aim aim) {
  const auto& fixes = cause_called(id).fixes;
  const auto found = std::ranges::find(fixes, aim, &Fix::aim);
  return found == fixes.end() ? "" : found->action;
}

bool in_this_order(const std::string& text, const char* first, const char* second) {
  return contains(text, second) && text.find(first) < text.find(second);
}

const diagnose::Product& product_called(const std::string& name) {
  Gpu gpu;
  gpu.name.set(name, {"test"});
  static const diagnose::Product unknown{};
  const diagnose::Product* product = diagnose::product_of(gpu);
  return product ? *product : unknown;
}

TEST(Fixes, EveryCauseHasThemInOrderWithACostAndAnUndo) {
  for (const diagnose::Cause& cause : diagnose::catalogue()) {
    SCOPED_TRACE(cause.id);
    EXPECT_TRUE(std::ranges::is_sorted(cause.fixes, {}, &Fix::aim));
    EXPECT_NE(first_action(cause.id, Aim::repair), "");
    for (const Fix& fix : cause.fixes) {
      EXPECT_FALSE(fix.action.empty() || fix.cost.empty() || fix.undo.empty()) << fix.action;
      EXPECT_TRUE(contains(fix.action, "p2pdoctor fix") || contains(fix.action, fix.boot_option))
          << fix.action;
      // A bar would end its cell in the manual.
      EXPECT_FALSE(contains(fix.action + fix.cost + fix.undo, "|")) << fix.action;
    }
  }
}

TEST(Fixes, TheManualGivesEachAim) {
  const std::string page = diagnose::causes_as_markdown({cause_called("relaxed-ordering")});
  EXPECT_TRUE(in_this_order(page, "| workaround |", "| test |"));
  EXPECT_TRUE(in_this_order(page, "| test |", "| repair |"));
}

TEST(Fixes, LinkPowerSavingGoesOffAndErrorsAreStillReported) {
  std::vector<std::string> options;
  for (const Fix& fix : cause_called("pcie-errors").fixes) {
    if (!fix.boot_option.empty()) options.push_back(fix.boot_option);
  }
  EXPECT_EQ(options, std::vector<std::string>{"pcie_aspm.policy=performance"});
}

TEST(Fixes, AnOptionThatHidesPcieErrorsIsRemovedFirst) {
  const auto first_fix = [](const std::string& options) {
    return explained("BOOT_IMAGE=/vmlinuz " + options + "\nNVRM: Xid (PCI:0000:01:00): 32, pid=1\n")
        .findings.at(0)
        .fixes.at(0)
        .action;
  };
  for (const std::string option :
       {"pcie_aspm=off", "pci=noaer", "pci=nommconf", "pci=nomsi", "pcie_ports=compat"})
    EXPECT_TRUE(first_fix(option).starts_with("Remove " + option + " from")) << option;
  EXPECT_TRUE(first_fix("pci=realloc,noaer").starts_with("Remove pci=noaer from"));
  EXPECT_FALSE(first_fix("pcie_aspm.policy=performance pci=realloc").starts_with("Remove"));
}

TEST(Fixes, RelaxedOrderingIsClearedSoThatTheDriverLeavesIt) {
  EXPECT_TRUE(in_this_order(first_action("relaxed-ordering", Aim::test), "-pm 1", "setpci"));
  const diagnose::Cause& cause = cause_called("relaxed-ordering");
  for (const Fix& fix : cause.fixes) EXPECT_FALSE(contains(fix.action, "Install"));
  for (const char* releases :
       {"535.230.02 to 535.247.01", "550.142 to 550.163.01", "570.86.15 to 570.158.01"})
    EXPECT_TRUE(contains(cause.explanation, releases));
}

TEST(Fixes, TheChipsetAloneShowsARecentXeon) {
  const auto suspected = [](const std::string& chipset) {
    const Report report =
        explained("00:1f.0 ISA bridge" + chipset +
                  "\n> Peer access from NVIDIA L40 (GPU0) -> NVIDIA L40 (GPU1) : Yes\n"
                  "> Peer access from NVIDIA L40 (GPU1) -> NVIDIA L40 (GPU0) : Yes\n"
                  "Verification error @ element 1: val = 0.000000, ref = 4.000000\n");
    return has(causes_of(report), "relaxed-ordering");
  };
  for (const std::string id : {"1b81", "7a8a", "5795"}) {
    EXPECT_TRUE(suspected(" [0601]: Intel Corporation Device [8086:" + id + "] (rev 11)")) << id;
    EXPECT_TRUE(suspected(": Intel Corporation Device " + id + " (rev 11)")) << id;
  }
  EXPECT_FALSE(suspected(" [0601]: Intel Corporation Device [8086:a1cb] (rev 09)"));
  EXPECT_FALSE(suspected(" [0601]: Chelsio Communications Inc Device [1425:5795]"));
}

TEST(Fixes, CommandsComeWithWhatTheyNeed) {
  EXPECT_TRUE(in_this_order(first_action("mig-enabled", Aim::repair), "-dgi", "-mig 0"));
  EXPECT_TRUE(contains(first_action("nccl-version", Aim::repair), "nvidia-nccl-cu13"));
  EXPECT_TRUE(contains(first_action("peer-limit", Aim::workaround), "NCCL_P2P_DISABLE=1"));
  EXPECT_TRUE(contains(first_action("fabric-manager", Aim::repair), "nvlsm"));
  EXPECT_TRUE(contains(first_action("forced-p2p", Aim::repair), "initramfs"));
}

TEST(Products, EachNameHasItsOwnDieLanesAndMemory) {
  struct Row {
    const char* name;
    std::string_view die;
    int lanes;
    int memory_gib;
  };
  for (const Row& row : std::initializer_list<Row>{
           {"NVIDIA RTX 5000 Ada Generation", "AD102", 16, 32},
           {"NVIDIA RTX 2000 Ada Generation", "AD107", 8, 16},
           {"NVIDIA GeForce RTX 3070", "GA104", 16, 8},
           {"NVIDIA GeForce RTX 3070 Ti", "", 16, 8},
           {"NVIDIA GeForce RTX 5060", "", 8, 8},
           {"NVIDIA GeForce RTX 5060 Ti", "GB206", 8, 8},
           {"NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "GB202", 16, 96},
           {"NVIDIA RTX 5000 Ada Generation Embedded GPU", "", 8, 4},
           {"NVIDIA GeForce RTX 4090 Laptop GPU", "", 8, 4},
           {"GeForce RTX 4070 Max-Q / Mobile", "", 8, 4}}) {
    const diagnose::Product& product = product_called(row.name);
    EXPECT_EQ(std::tuple(product.die, product.lanes, product.memory_gib),
              std::tuple(row.die, row.lanes, row.memory_gib))
        << row.name;
  }
}

TEST(Products, ALaptopTakesNoBridge) {
  EXPECT_FALSE(product_called("NVIDIA RTX A5000 Laptop GPU").has_nvlink);
  EXPECT_EQ(product_called("NVIDIA GeForce RTX 2080 with Max-Q Design").peering,
            diagnose::Peering::none);
}

TEST(Products, AnRtx5000AdaOnEightLanesIsNarrow) {
  const Report report = explained(
      "GPU 00000000:01:00.0\nProduct Name : NVIDIA RTX 5000 Ada Generation\nLink Width\nMax : "
      "16x\nCurrent : 8x\n");
  EXPECT_TRUE(has(causes_of(report), "link-degraded"));
}

}  // namespace
}  // namespace p2pdoctor
