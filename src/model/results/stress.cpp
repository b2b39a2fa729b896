#include "model/results/stress.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace p2pdoctor {

std::string ErrorRate::description() const {
  return fmt::format(
      "{} on {} climbed by {} under load, and by {} in its worst minute; {}", name_of(counter),
      device.text(), count, worst_minute,
      warns_above > 0 ? fmt::format("{:.0f} are normal at most", warns_above) : "none is normal");
}

// The limits are DCGM's: its health watch's for a warning, and for PCIe its diagnostic's 80 replays
// on Gen4 x16 for a failure.
void ErrorRate::set_limits(const Gpu& its_gpu) {
  warns_above = fails_above = 0;
  if (counter == Counter::nvlink_crc) fails_above = 100 * 60;
  if (counter != Counter::pcie_replays && counter != Counter::aer_corrected) return;
  const int generation = std::clamp(its_gpu.link.max_generation.value_or(5), 3, 6);
  warns_above = 0.06 * (1 << generation) * its_gpu.link.max_width.value_or(16);
  fails_above = warns_above * 80 / 15.36;
}

}  // namespace p2pdoctor
