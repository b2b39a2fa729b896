#include "diagnose/tables/bus_bandwidth.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace p2pdoctor::diagnose {
namespace {

struct Floor {
  std::string_view model;  // a part of the GPU's name
  int gpus;
  bool needs_bridge;
  double gbps;
};

// Pass marks for 1 GiB and more, from Azure/azurehpc-health-checks. Without NVLS, a healthy
// machine loses about a fifth.
constexpr std::array<Floor, 6> floors{{{"V100-SXM", 8, false, 110},
                                       {"A100-SXM", 8, false, 228},
                                       {"H100 80GB HBM3", 8, false, 460},
                                       {"H200", 8, false, 431},
                                       {"A100", 2, true, 193},
                                       {"H100 NVL", 2, true, 208}}};

}  // namespace

std::optional<double> all_reduce_pass_mark(const Machine& machine, int ranks) {
  if (machine.gpus.empty()) return std::nullopt;
  const Gpu& gpu = machine.gpus.front();
  const bool bridged =
      !machine.pairs.empty() && std::ranges::none_of(machine.pairs, &Pair::on_pcie);
  const auto* floor = std::ranges::find_if(floors, [&](const Floor& known) {
    return contains(gpu.name.value_or(""), known.model) && ranks == known.gpus &&
           (known.needs_bridge ? bridged : gpu.on_baseboard());
  });
  return floor == floors.end() ? std::nullopt : std::optional(floor->gbps);
}

std::optional<BusBandwidth> judge_bus_bandwidth(const Machine& machine) {
  const auto measurement =
      std::ranges::find(machine.measurements, benchmark::all_reduce, &Measurement::test);
  if (measurement == machine.measurements.end() || !measurement->value || machine.gpus.empty())
    return std::nullopt;
  const int ranks = measurement->samples.value_or(0);
  const auto mark = all_reduce_pass_mark(machine, ranks);
  const std::string reached =
      fmt::format("The all-reduce reaches a bus bandwidth of {:.3g} GB/s at {}.",
                  *measurement->value, size_text(measurement->bytes.value_or(0)));
  if (!mark) return BusBandwidth{false, reached + " No pass mark is known for these GPUs."};
  if (measurement->bytes < 1 << 30)
    return BusBandwidth{false, reached + " That is too small to judge: run it with -e 1G or more."};
  const bool low = *measurement->value < tolerated_share * *mark;
  return BusBandwidth{
      low, fmt::format("{} The pass mark for {} of these GPUs is {:g}{}", reached, ranks, *mark,
                       low ? ", so it is SLOW. p2pdoctor bench shows whether a link is."
                       : *measurement->value < *mark ? "; without NVLS, a fifth less is normal."
                                                     : ".")};
}

}  // namespace p2pdoctor::diagnose
