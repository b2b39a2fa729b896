#pragma once

#include <optional>

#include "model/report.hpp"

namespace p2pdoctor::cli {

// This machine's inventory, with the driver asked in workers. Nothing is probed or stored.
Machine survey_machine();

// While one exists, CUDA_VISIBLE_DEVICES is unset: a rank that is shown one GPU still has peers.
class AllGpusVisible {
 public:
  AllGpusVisible();
  AllGpusVisible(const AllGpusVisible&) = delete;
  AllGpusVisible& operator=(const AllGpusVisible&) = delete;
  ~AllGpusVisible();

 private:
  std::optional<std::string> before_;
};

}  // namespace p2pdoctor::cli
