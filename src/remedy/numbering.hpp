#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::remedy {

// The numbers that a program knows its GPUs by. A container or CUDA_VISIBLE_DEVICES makes them
// differ from a report's. A GPU that the program does not see goes by its bus id.
class Numbering {
 public:
  Numbering() = default;  // as in a report
  explicit Numbering(std::vector<Part> seen) : seen_(std::move(seen)) {}

  [[nodiscard]] std::optional<int> of(const Machine& machine, int index) const;
  [[nodiscard]] std::string gpu(const Machine& machine, int index) const;   // "GPU 1"
  [[nodiscard]] std::string pair(const Machine& machine, PairId id) const;  // "0-1"
  // A sentence that says which GPU has which number. Empty for a report's numbers.
  [[nodiscard]] std::string legend() const;

 private:
  std::vector<Part> seen_;
};

}  // namespace p2pdoctor::remedy
