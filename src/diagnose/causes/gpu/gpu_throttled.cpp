#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_throttling(const Case& facts, Findings& out) {
  for (const Laggard& laggard : facts.laggards) {
    if (laggard.lead != Laggard::Lead::throttling) continue;
    out.warning(Confidence::possible, weight::fitting,
                fmt::format("GPU {} lags its siblings, and its clocks are held below theirs.",
                            laggard.gpu->index))
        .because(laggard);
  }
  for (const Gpu& gpu : facts.machine.gpus) {
    std::vector<std::string> reasons;
    for (const Throttle throttle : gpu.throttles) {
      if (throttle != Throttle::power_cap) reasons.emplace_back(name_of(throttle));
    }
    if (!gpu.in_scope || reasons.empty()) continue;
    // The bare slowdown also shows for a moment whenever the clocks change.
    const bool named =
        has(gpu.throttles, Throttle::thermal) || has(gpu.throttles, Throttle::power_brake);
    const bool clock_fell =
        gpu.sm_clock_mhz.value_or(1 << 20) * 4 < gpu.max_sm_clock_mhz.value_or(0) * 3;
    out.warning(named || clock_fell ? Confidence::likely : Confidence::possible, weight::strong + 2,
                fmt::format("GPU {} holds its clocks down to protect itself, so it and every job "
                            "that waits for it run slower.",
                            gpu.index))
        .on(gpu)
        .because({"NVML", {}, "its reasons: " + join(reasons, ", ")})
        .because(gpu.sm_clock_mhz,
                 fmt::format("{} of {} MHz under load", gpu.sm_clock_mhz.value_or(0),
                             gpu.max_sm_clock_mhz.value_or(0)))
        .because(gpu.temperature, fmt::format("{} C", gpu.temperature.value_or(0)));
  }
}

}  // namespace

Cause gpu_throttled() {
  return {
      .id = "gpu-throttled",
      .title = "A GPU slows itself down",
      .explanation =
          "A GPU that is too hot, or whose power supply signals trouble, cuts its clocks, by "
          "half or more if the hardware does it. In a job of several GPUs, all wait for it. "
          "Reaching the power cap under load is normal, and is not this.",
      .speaks_for = {"the driver gives a thermal slowdown, a hardware slowdown or a power brake "
                     "as a reason for its clocks"},
      .speaks_against = {"the only reason is the power cap, or that the GPU is idle"},
      .fixes = {{"Watch `nvidia-smi -q -d PERFORMANCE,TEMPERATURE,POWER` while a job runs.",
                 "None.", "Nothing to undo.", Aim::test},
                {"For heat, clear its airflow, and check its fan and heat sink. For a power "
                 "brake or a slowdown without heat, check its power cables and supply.",
                 "Downtime.", "Nothing to undo."}},
      .sources = {"nvml.h, the clocks event reasons"},
      .detect = detect_throttling};
}

}  // namespace p2pdoctor::diagnose
