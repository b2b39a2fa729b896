#pragma once

#include <optional>

#include "engine/platform.hpp"

namespace p2pdoctor::engine {

// This machine's inventory, with the driver asked in workers. Nothing is probed or stored.
Machine survey_machine(const Platform& platform);

// That inventory, of all GPUs, diagnosed together with the stored results.
Report diagnose_without_probing(const Platform& platform);

// GPUs may join the fabric after its service has started, and a check at boot must not blame it.
void wait_for_fabric(const Platform& platform, probe::Seconds patience);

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

}  // namespace p2pdoctor::engine
