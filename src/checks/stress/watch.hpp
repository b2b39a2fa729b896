#pragma once

#include <map>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::stress {

// Follows the counters, clocks and heat through a run, in memory that does not grow with it.
class Watch {
 public:
  Watch(Machine& machine, Stress& run, const std::vector<int>& gpus, std::vector<Event>& xids);

  // The first readings are the start. `step` is the place on the timeline.
  void take(const std::vector<Reading>& readings, double seconds, std::size_t step,
            bool under_load);

  // For each GPU and counter that could be read, the worst of the GPU and the bridges above it.
  [[nodiscard]] std::vector<ErrorRate> rates() const;
  [[nodiscard]] std::int64_t count_of(const ErrorRate& rate) const;  // as of the last readings

 private:
  struct Meter {
    std::int64_t last = 0;
    std::int64_t climbed = 0;
    std::int64_t this_minute = 0;
    std::int64_t worst_minute = 0;
  };

  [[nodiscard]] bool serves(const BusId& device, int gpu) const;
  std::int64_t advance(const Reading& reading);
  void note_state(const Reading& reading, std::size_t place, std::size_t step, bool under_load);

  Machine& machine_;
  Stress& run_;
  std::vector<int> gpus_;
  std::vector<Event>& xids_;
  std::map<std::pair<BusId, Counter>, Meter> meters_;
  int minute_ = 0;
};

}  // namespace p2pdoctor::stress
