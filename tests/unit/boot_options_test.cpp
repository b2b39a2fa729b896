#include "model/inventory/boot_options.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/text.hpp"
#include "remedy/boot_commands.hpp"

namespace p2pdoctor {
namespace {

TEST(BootOptions, AWordIsAnOptionOnlyWhereTheKernelReadsIt) {
  for (const char* line :
       {"iommu=pt", "ro\tiommu=force,pt", "iommu=\"pt\"", "\"iommu=pt\"", "iommu=nopt iommu=pt",
        "iommu.passthrough=on", "iommu=pt iommu.passthrough=maybe"})
    EXPECT_TRUE(BootOptions(line).obeys("iommu=pt")) << line;
  for (const char* line : {"amd_iommu=pt", "intel_iommu=on,pt", "x=\"a iommu=pt\"", "-- iommu=pt",
                           "iommu=pt iommu=nopt", "iommu=pt iommu.passthrough=0", "'iommu=pt'"})
    EXPECT_FALSE(BootOptions(line).obeys("iommu=pt")) << line;
  EXPECT_FALSE(BootOptions("iommu=pt").obeys("iommu.passthrough=1"));  // which is Arm's spelling
}

TEST(BootOptions, ListsAddUpAndOtherwiseTheLastValueCounts) {
  const BootOptions options(
      "pci=noaer pci=realloc pcie-aspm.policy=performance pcie_aspm.policy=powersave "
      "intel_iommu=off intel_iommu=on,sm_on");
  EXPECT_TRUE(options.obeys("pci=noaer"));
  EXPECT_TRUE(options.has("pcie_aspm.policy=performance"));
  EXPECT_FALSE(options.obeys("pcie_aspm.policy=performance"));
  EXPECT_FALSE(options.obeys("intel_iommu=off"));
  EXPECT_TRUE(options.obeys("intel_iommu=on"));
}

TEST(BootOptions, OnlyTheLastListOfPortsCountsAndACommaEndsIt) {
  const BootOptions options(
      "pci=disable_acs_redir=0000:01:00.0 "
      "pci=\"realloc,disable_acs_redir=pci:10B5:8747;0000:02:00.0,0000:03:00.0\"");
  EXPECT_EQ(options.acs_ports(), (std::vector<std::string>{"pci:10b5:8747", "0000:02:00.0"}));
}

RC_GTEST_PROP(BootOptions, AnAppendedOptionWinsAndLosesNoOther, ()) {
  const auto words = *rc::gen::container<std::vector<std::string>>(
      rc::gen::element<std::string>("ro", "iommu=nopt", "iommu.passthrough=0", "pci=realloc,noaer",
                                    "intel_iommu=on", "pci=disable_acs_redir=0000:09:00.0",
                                    "acpi_osi=\"Windows 2020\"", "pcie_aspm.policy=powersave"));
  const auto added = *rc::gen::element<std::string>(
      "iommu=pt", "iommu.passthrough=1", "intel_iommu=off", "pcie_aspm.policy=performance",
      "pci=disable_acs_redir=0000:01:00.0;0000:02:00.0");
  const BootOptions before(join(words, " "));
  const BootOptions after(join(words, " ") + " " + added);
  RC_ASSERT(after.obeys(added));
  RC_ASSERT(after.obeys("pci=noaer") == before.obeys("pci=noaer"));
}

TEST(BootOptions, NothingFromAReportBecomesShellCode) {
  EXPECT_EQ(BootOptions("pci=disable_acs_redir=0000:01:00.0;$(reboot)").acs_ports().size(), 1U);
  System system;
  EXPECT_EQ(remedy::commands_for({.options = {"a=`reboot`"}, .way = "grub"}, system).make, "");
  EXPECT_EQ(remedy::commands_for({.options = {"a"}, .way = "grub;reboot"}, system).undo, "");
  system.boot_entries.set("' -delete '", {});
  EXPECT_EQ(remedy::commands_for({.options = {"a"}, .way = "systemd-boot"}, system).make, "");
}

}  // namespace
}  // namespace p2pdoctor
