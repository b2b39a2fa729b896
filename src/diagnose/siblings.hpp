#pragma once

// GPUs that are slower than the others of their model in the same machine.

#include <vector>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::diagnose {

struct Laggard {
  // Where the evidence points. A lag over NVLink is never laid on PCIe.
  enum class Lead { none, link, nvlink, throttling, socket };

  const Gpu* gpu = nullptr;
  const Measurement* measurement = nullptr;  // its best, in the test where it is furthest behind
  double usual = 0;                          // the median of its siblings' best
  Lead lead = Lead::none;
  std::vector<Evidence> clues{};  // how it differs from them

  [[nodiscard]] Evidence rates() const;
};

std::vector<Laggard> laggards_of(const Machine& machine);

}  // namespace p2pdoctor::diagnose
