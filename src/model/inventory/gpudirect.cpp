#include "model/inventory/gpudirect.hpp"

#include "base/text.hpp"

namespace p2pdoctor {

bool offers_dma_buf(const Machine& machine, const NicPathId& path) {
  return machine.gpu(path.gpu).dma_buf.is(true) && !machine.nic(path.nic)->dma_buf.is(false);
}

bool offers_gpudirect(const Machine& machine, const NicPathId& path) {
  return !machine.gpu(path.gpu).gpudirect.is(false) &&
         (machine.system.peermem.is(true) || offers_dma_buf(machine, path));
}

// NCCL's graph/paths.cc has the rule. It counts NODE as PHB.
std::optional<PathClass> nccl_gpudirect_reach(const Machine& machine) {
  const Setting* setting = find_setting(machine.system.environment, "NCCL_NET_GDR_LEVEL");
  const std::string level = setting ? setting->value : "";
  const std::int64_t number = to_integer(level).value_or(-1);
  if (number == 0 || has(std::array{"LOC", "NVL", "NVB", "C2C"}, level)) return std::nullopt;
  if (number == 1 || level == "PIX") return PathClass::pix;
  if (number == 3 || level == "PHB") return PathClass::node;
  if (number >= 4 || level == "SYS") return PathClass::sys;
  // Where C2C joins GPU and CPU, the default also takes in that CPU's NICs.
  return machine.system.on_arm() && (level.empty() || level == "P2C") ? PathClass::node
                                                                      : PathClass::pxb;
}

}  // namespace p2pdoctor
