#pragma once

#include "model/inventory/machine.hpp"

namespace p2pdoctor::driver {

// What each library says of the GPUs that it sees and of their pairs. Neither makes a context.
// A library that is missing or fails leaves a note or an event.
Machine ask_cuda();
Machine ask_nvml();

// A GPU's PCIe link at this moment, as far as NVML can tell.
Link link_now(const std::string& bus_id);

std::vector<Throttle> throttles_of(void* nvml_device);

// The counters, clocks and new Xids of these GPUs. What NVML cannot tell is left out.
std::vector<Reading> take_readings(const std::vector<std::string>& bus_ids);

}  // namespace p2pdoctor::driver
