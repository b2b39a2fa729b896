#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "model/inventory/merge.hpp"
#include "pci/config_space.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor {
namespace {

std::string port_config(char acs_control) {
  std::string bytes(4096, '\0');
  bytes.replace(0, 4, "\xb5\x10\x47\x87");
  bytes[0x06] = 0x10;
  bytes[0x34] = 0x68;
  bytes[0x68] = 0x10;
  bytes[0x6a] = 0x62;
  bytes.replace(0x100, 4, "\x01\x01\x41\xf2");  // the next capability is at f24
  bytes[0xf24] = 0x0d;
  bytes[0xf2a] = acs_control;
  return bytes;
}

PciDevice decoded_port(const std::string& bytes) {
  PciDevice device;
  pci::decode_config(bytes, {}, device);
  return device;
}

TEST(ConfigSpace, OnlyTheRedirectBitsRedirect) {
  EXPECT_EQ(decoded_port(port_config(0)).port_type, PortType::downstream_port);
  for (const char control : {'\x04', '\x08', '\x20', '\x1d'})
    EXPECT_TRUE(pci::redirects(decoded_port(port_config(control))));
  EXPECT_FALSE(pci::redirects(decoded_port(port_config(0x53))));
}

TEST(ConfigSpace, AShortReadLeavesAcsUnknown) {
  for (const std::size_t length : {64U, 256U})
    EXPECT_FALSE(decoded_port(port_config(0x1d).substr(0, length)).acs_control.known());
}

RC_GTEST_PROP(ConfigSpace, AnyCapabilityChainEndsInsideTheBytes, (const std::vector<char>& noise)) {
  std::string bytes = port_config(0);
  for (std::size_t i = 0x40; i < bytes.size() && !noise.empty(); ++i)
    bytes[i] = noise[i % noise.size()];
  decoded_port(bytes);
  RC_ASSERT(pci::acs_control_offset(bytes).value_or(0) + 2 <= bytes.size());
}

// Each chain runs from a root port down to a GPU. Every bridge redirects.
Machine with_chains(const std::vector<std::vector<const char*>>& chains) {
  Machine machine;
  for (const auto& chain : chains) {
    std::optional<BusId> parent;
    for (const char* text : chain) {
      PciDevice device;
      device.bus_id = BusId::parse(text).value();
      device.on_root_bus = !parent;
      device.parent = std::exchange(parent, device.bus_id);
      device.acs_control.set(0x1d, {});
      if (!machine.device(device.bus_id)) machine.pci.push_back(device);
    }
    machine.ensure_gpu(parent.value());
  }
  form_pairs(machine);
  pci::trace_paths(machine);
  return machine;
}

TEST(Tree, APathStopsWhereTheGpusMeet) {
  const Machine machine =
      with_chains({{"00:01.0", "01:00.0", "02:00.0", "03:00.0"},
                   {"00:01.0", "01:00.0", "02:01.0", "04:00.0"},
                   {"00:01.0", "01:00.0", "02:02.0", "05:00.0", "06:00.0", "07:00.0"},
                   {"00:02.0", "08:00.0"},
                   {"80:01.0", "81:00.0"}});
  EXPECT_TRUE(machine.pair(0, 1)->path.is(PathClass::pix));
  EXPECT_TRUE(machine.pair(0, 2)->path.is(PathClass::pxb));
  EXPECT_TRUE(machine.pair(0, 3)->path.is(PathClass::phb));
  EXPECT_FALSE(machine.pair(0, 4)->path.known());  // NODE or SYS: only NUMA could tell
  EXPECT_EQ(machine.pair(0, 1)->acs_redirect->size(), 3U);
  EXPECT_EQ(machine.pair(0, 3)->acs_redirect->size(), 4U);
}

}  // namespace
}  // namespace p2pdoctor
