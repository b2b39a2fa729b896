#include "checks/stress/watch.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::stress {

Watch::Watch(Machine& machine, Stress& run, const std::vector<int>& gpus, std::vector<Event>& xids)
    : machine_(machine), run_(run), gpus_(gpus), xids_(xids) {
  for (const int gpu : gpus) {
    for (auto* curves : {&run.errors, &run.temperatures, &run.clocks}) curves->push_back({gpu});
  }
}

bool Watch::serves(const BusId& device, int gpu) const {
  const auto& own = machine_.gpu(gpu).bus_id;
  return own == device || has(pci::ancestors(machine_, own), machine_.device(device));
}

// A counter that falls has been reset or has wrapped, and counts on from there.
std::int64_t Watch::advance(const Reading& reading) {
  std::int64_t all = 0;
  for (const Count& count : reading.counts) {
    Meter& meter =
        meters_.try_emplace({reading.device, count.counter}, Meter{count.value}).first->second;
    const std::int64_t more =
        std::max<std::int64_t>(count.value - std::exchange(meter.last, count.value), 0);
    meter.climbed += more;
    meter.this_minute += more;
    meter.worst_minute = std::max(meter.worst_minute, meter.this_minute);
    all += more;
  }
  return all;
}

void Watch::note_state(const Reading& reading, std::size_t place, std::size_t step,
                       bool under_load) {
  Gpu& gpu = machine_.gpu(gpus_[place]);
  for (const Throttle throttle : reading.throttles) add_once(gpu.throttles, throttle);
  if (reading.temperature) {
    run_.temperatures[place].values[step] = reading.temperature;
    gpu.temperature.set(std::max(*reading.temperature, gpu.temperature.value_or(0)), {"NVML"});
  }
  if (reading.clock && under_load) {
    run_.clocks[place].values[step] = reading.clock;
    gpu.sm_clock_mhz.set(std::min(*reading.clock, gpu.sm_clock_mhz.value_or(*reading.clock)),
                         {"NVML"});
  }
  for (const int xid : reading.xids) {
    xids_.push_back(
        {.kind = EventKind::xid,
         .device = reading.device,
         .code = xid,
         .evidence = {"NVML", {}, fmt::format("Xid {} on GPU {} under stress", xid, gpu.index)}});
  }
}

void Watch::take(const std::vector<Reading>& readings, double seconds, std::size_t step,
                 bool under_load) {
  if (const int minute = static_cast<int>(seconds / 60); std::exchange(minute_, minute) != minute) {
    for (auto& [key, meter] : meters_) meter.this_minute = 0;
  }
  for (const Reading& reading : readings) {
    const auto errors = static_cast<double>(advance(reading));
    for (std::size_t place = 0; place < gpus_.size(); ++place) {
      if (!serves(reading.device, gpus_[place])) continue;
      std::optional<double>& so_far = run_.errors[place].values[step];
      if (!reading.counts.empty()) so_far = so_far.value_or(0) + errors;
      note_state(reading, place, step, under_load);
    }
  }
}

std::vector<ErrorRate> Watch::rates() const {
  std::map<std::pair<int, Counter>, ErrorRate> worst;
  for (const auto& [key, meter] : meters_) {
    for (const int gpu : gpus_) {
      if (!serves(key.first, gpu)) continue;
      const auto [rate, first] = worst.try_emplace({gpu, key.second});
      if (!first && rate->second.worst_minute >= meter.worst_minute) continue;
      rate->second = {key.second, gpu, {}, key.first, meter.climbed, meter.worst_minute};
      rate->second.set_limits(machine_.gpu(gpu));
    }
  }
  std::vector<ErrorRate> rates;
  rates.reserve(worst.size());
  for (const auto& [key, rate] : worst) rates.push_back(rate);
  return rates;
}

std::int64_t Watch::count_of(const ErrorRate& rate) const {
  return meters_.at({rate.device, rate.counter}).climbed;
}

}  // namespace p2pdoctor::stress
