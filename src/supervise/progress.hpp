#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "model/inventory/pair.hpp"

namespace p2pdoctor::probe {

// What this run has found so far, which decides what it may try next. Earlier runs have no say.
// A GPU is one index and a pair is two.
class Progress {
 public:
  using Gpus = std::vector<int>;

  void add(const Gpus& gpus, const ProbeResult& result) { results_[gpus].push_back(result); }
  void finish(const Gpus& gpus) { finished_.insert(gpus); }

  [[nodiscard]] bool finished(const Gpus& gpus) const { return finished_.contains(gpus); }
  [[nodiscard]] const ProbeResult* failure(const Gpus& gpus) const { return worst_of(of(gpus)); }

  // It passed that probe, and has failed nothing.
  [[nodiscard]] bool passed(const Gpus& gpus, Probe which) const {
    return !failure(gpus) && std::ranges::any_of(of(gpus), [&](const ProbeResult& result) {
      return result.is(which) && result.passed();
    });
  }
  [[nodiscard]] bool gpu_works(int index) const { return passed({index}, Probe::alone); }
  [[nodiscard]] bool p2p_works(int from, int to) const {
    return std::ranges::all_of(core_probes, [&](Probe which) { return passed({from, to}, which); });
  }

 private:
  [[nodiscard]] const std::vector<ProbeResult>& of(const Gpus& gpus) const {
    static const std::vector<ProbeResult> none;
    const auto found = results_.find(gpus);
    return found == results_.end() ? none : found->second;
  }

  std::map<Gpus, std::vector<ProbeResult>> results_;
  std::set<Gpus> finished_;
};

}  // namespace p2pdoctor::probe
