#include "engine/protect/view.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "engine/status/names.hpp"
#include "engine/status/survey.hpp"

namespace p2pdoctor::engine {
namespace {

remedy::Numbering reached_by_cuda(const Machine& machine, bool in_its_order) {
  std::vector<int> order;
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.cuda_ordinal.known()) order.push_back(gpu.index);
  }
  if (in_its_order)
    std::ranges::sort(order, {}, [&](int index) { return *machine.gpu(index).cuda_ordinal; });
  if (order.size() == machine.gpus.size() && std::ranges::is_sorted(order)) return {};
  std::vector<Part> seen;
  seen.reserve(order.size());
  for (const int index : order) seen.push_back(machine.id_of(index));
  return remedy::Numbering(std::move(seen));
}

std::optional<int> gpu_meant(const Machine& machine, const remedy::Numbering& numbering,
                             const std::string& name) {
  const auto number = to_integer(name);
  if (!number) return gpu_named(machine, name);
  for (const Gpu& gpu : machine.gpus) {
    // A number must not land on a GPU that a container keeps from the job.
    const bool within_reach = gpu.cuda_ordinal.known() || machine.gpus_seen_by_cuda() < 2;
    if (within_reach && numbering.of(machine, gpu.index) == number) return gpu.index;
  }
  return std::nullopt;
}

}  // namespace

remedy::Numbering numbering_here(const Platform& platform, const Machine& machine) {
  const bool by_variable = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
  if (!by_variable && !platform.read_sysfs().system.container.is(true) &&
      machine.gpus_seen_by_cuda() == std::ssize(machine.gpus))
    return {};
  return reached_by_cuda(survey_machine(platform), by_variable);
}

std::optional<PairId> pair_meant(const Machine& machine, const remedy::Numbering& numbering,
                                 const std::string& text) {
  const auto pair = pair_named(
      text, [&](const std::string& name) { return gpu_meant(machine, numbering, name); });
  if (!pair) return std::nullopt;
  return PairId{std::min(pair->first, pair->second), std::max(pair->first, pair->second)};
}

}  // namespace p2pdoctor::engine
