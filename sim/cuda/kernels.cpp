#include "kernels.cu"
#include "bulk.hpp"

namespace sim {

namespace gpu = p2pdoctor::kernels;

struct Kernel {
  // Copies the arguments, as a launch does, and gives the work of one block.
  std::function<std::function<void()>(const void*)> bind;
  Engine engine;
  bool dependent;
};

namespace {

template <class Args>
Kernel kernel(void (*function)(Args), Engine engine = Engine::kernel, bool dependent = false) {
  return {[function](const void* args) {
            return [function, copy = *static_cast<const Args*>(args)] { function(copy); };
          },
          engine, dependent};
}

const std::map<std::string, Kernel>& all_kernels() {
  static const auto* const table = new std::map<std::string, Kernel>{
      {"fill", kernel(gpu::fill)},
      {"fill_share", kernel(gpu::fill_share)},
      {"check", kernel(gpu::check)},
      {"copy_wide", kernel(gpu::copy_wide)},
      {"copy_narrow", kernel(gpu::copy_narrow)},
      {"add_atomically", kernel(gpu::add_atomically)},
      {"gate", kernel(gpu::gate)},
      {"copy_both_ways", kernel(gpu::copy_both_ways)},
      {"chase", kernel(gpu::chase, Engine::kernel, true)},
      {"read_stretch", kernel(gpu::read_stretch)},
      {"write_stretch", kernel(gpu::write_stretch)},
      {"copy_bulk", kernel(gpu::copy_bulk)},
      {"chase_bulk", kernel(gpu::chase_bulk, Engine::kernel, true)},
      {"write_counted", kernel(gpu::write_counted, Engine::kernel, true)},
      {"signal_send", kernel(gpu::signal_send, Engine::signalling_kernel)},
      {"signal_receive", kernel(gpu::signal_receive, Engine::signalling_kernel)},
  };
  return *table;
}

}  // namespace

CUDA_API(cuModuleLoadData, const void** module, const void* image) {
  return call([&] {
    constexpr int no_binary_for_gpu = 209;
    const bool for_hopper =
        std::strstr(static_cast<const char*>(image), ".target sm_90") != nullptr;
    require(machine().gpu(current_context().gpu).capability >= 90 || !for_hopper,
            no_binary_for_gpu);
    *module = image;
  });
}

CUDA_API(cuModuleGetFunction, const Kernel** function, const void* /*module*/, const char* name) {
  return call([&] {
    require(all_kernels().contains(name), not_found);
    *function = &all_kernels().at(name);
  });
}

CUDA_API(cuFuncGetAttribute, int* value, int /*which*/, const Kernel* /*function*/) {
  return call([&] { *value = 1024; });
}

CUDA_API(cuLaunchKernel, const Kernel* function, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
         unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/, void* stream_handle,
         void** args, void** /*extra*/) {
  return call([&] {
    Stream& stream = stream_or_default(stream_handle);
    require(&stream.context() == &current_context(), invalid_handle);
    require(blocks > 0 && threads > 0 && threads <= 1024, invalid_value);
    Traffic traffic;
    if (function == &all_kernels().at("copy_wide")) {
      const auto& copy = *static_cast<const gpu::CopyArgs*>(args[0]);
      traffic = Traffic(stream, copy.destination, copy.source);
    }
    stream.enqueue(
        [function, blocks, traffic, &stream, run_block = function->bind(args[0])](double& clock) {
          Transfer transfer(stream.context(), function->engine, traffic);
          for (unsigned block = 0; block < blocks; ++block) {
            gpu::running = {&transfer, block, blocks};
            run_block();
          }
          gpu::running = {};
          clock += transfer.finish(function->dependent);
        });
  });
}

}  // namespace sim
