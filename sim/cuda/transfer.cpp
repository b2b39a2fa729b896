#include "cuda/transfer.hpp"

#include <algorithm>
#include <fstream>

namespace sim {
namespace {

long next_transfer() {
  static std::atomic<long> count = 0;
  return ++count;
}

std::string_view mechanism(Engine engine, MemoryKind kind, Access access) {
  if (engine == Engine::staged_copy) return "staged-copy";
  if (kind == MemoryKind::imported) return "ipc";
  if (kind == MemoryKind::mapped) return "vmm";
  if (access == Access::atomic) return "atomic";
  if (engine == Engine::signalling_kernel) return "signal";
  if (engine == Engine::copy) return access == Access::read ? "copy-read" : "copy-write";
  return access == Access::read ? "kernel-read" : "kernel-write";
}

double host_bytes_per_second(int gpu) {
  if (machine().grace()) return 350e9;
  constexpr double payload_share = 0.82;
  const Gpu& described = machine().gpu(gpu);
  return lane_bytes_per_second(described.generation) * described.lanes() * payload_share;
}

double bytes_per_second(int from, int to, std::string_view probe) {
  if (to == from) return 400e9;
  if (to == host) return host_bytes_per_second(from);
  const double pcie = std::min(host_bytes_per_second(from), host_bytes_per_second(to));
  if (probe == "staged-copy") return 0.6 * pcie;
  if (machine().nvlink) return 370e9 / static_cast<double>(machine().gpus.size() - 1);
  return machine().nvswitch ? 370e9 : pcie;
}

}  // namespace

Transfer::Transfer(const Context& context, Engine engine, const Traffic& traffic)
    : context_(context),
      engine_(engine),
      sharers_(traffic.sharers()),
      in_company_(traffic.has_company()),
      passage_{.transfer = next_transfer()} {}

// Pages that leave a GPU are written by it into the other's memory.
void Transfer::migrate(Allocation& memory) const {
  const int last = memory.gpu.exchange(context_.gpu);
  FaultyLink* fault = FaultyLink::find(last, context_.gpu, "managed");
  if (!fault) return;
  const std::vector<char> pages(memory.data, memory.data + memory.size);
  std::memset(memory.data, 0, memory.size);
  Passage passage{.transfer = next_transfer()};
  fault->write(passage, memory, 0, pages.data(), pages.size());
}

Transfer::Window& Transfer::find_window(Address address, std::size_t bytes, Access access) {
  for (Window& window : windows_) {
    if (window.access == access && address >= window.base &&
        address - window.base + bytes <= window.size)
      return window;
  }
  const auto memory = find_allocation(address);
  require(memory && bytes <= memory->size - (address - memory->base()), illegal_address);
  require(engine_ == Engine::staged_copy || memory->reachable_from(context_), illegal_address);
  if (memory->kind == MemoryKind::managed) migrate(*memory);
  const std::string_view probe = mechanism(engine_, memory->kind, access);
  windows_.push_back({memory->base(), memory->size, access, memory->data, memory,
                      FaultyLink::find(context_.gpu, memory->gpu, probe, in_company_), probe});
  return windows_.back();
}

double Transfer::finish(bool dependent) {
  passage_.land_all();
  double seconds = 0;
  for (const Window& window : windows_) {
    const int owner = window.memory->gpu;
    const double latency = owner == context_.gpu ? 0.2e-6 : owner == host ? 1.1e-6 : 1.4e-6;
    const auto suffers = [&](FaultKind kind) {
      return FaultyLink::suffers(kind, context_.gpu, owner, window.probe, in_company_);
    };
    if (suffers(FaultKind::replays)) std::ofstream(replay_file(context_.gpu), std::ios::app) << '.';
    const double rate = bytes_per_second(context_.gpu, owner, window.probe) / sharers_ /
                        (suffers(FaultKind::slow) ? 10 : 1);
    seconds = std::max(seconds, dependent ? static_cast<double>(window.accesses) * latency
                                          : static_cast<double>(window.bytes_moved) / rate);
  }
  const double start_up = engine_ == Engine::staged_copy ? 10e-6 : 0.2e-6;
  return start_up + seconds;
}

}  // namespace sim
