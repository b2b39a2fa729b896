#include "engine/status/names.hpp"

namespace p2pdoctor::engine {

std::optional<int> gpu_named(const Machine& machine, const std::string& name) {
  for (const Gpu& gpu : machine.gpus) {
    if (name == std::to_string(gpu.index)) return gpu.index;
  }
  return machine.index_of(Part::gpu_named(name));
}

}  // namespace p2pdoctor::engine
