#include "cuda/dma.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace sim {
namespace {

// What the file behind an exported descriptor holds.
struct DmaBuf {
  static constexpr Address signature = 0x6675622d616d64;
  Address mark = 0;
  Address address = 0;
  std::size_t size = 0;
};

std::size_t host_page() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

bool may_go_to_nic(const Allocation& memory, Address address, std::size_t bytes) {
  return memory.kind == MemoryKind::plain && bytes <= memory.size - (address - memory.base());
}

std::array<std::atomic<double>, most_gpus> nic_seconds{};

// Under `reorder`, the end of a write stays on its way until that NIC's next transfer to the GPU.
struct LateWrite {
  int nic;
  long transfer;
  dma::Memory to;
  std::vector<char> data;
};

std::vector<LateWrite>& late_writes() {
  static auto* const writes = new std::vector<LateWrite>;
  return *writes;
}

std::size_t offset_of(const dma::Memory& memory) {
  return static_cast<std::size_t>(memory.data - memory.on_gpu->data);
}

long next_burst() {
  static std::atomic<long> count = 0;
  return ++count;
}

}  // namespace

CUDA_API(cuMemGetHandleForAddressRange, int* handle, Address address, std::size_t bytes, int type,
         unsigned long long flags) {
  return call([&] {
    constexpr int dma_buf_descriptor = 1;
    const Gpu& gpu = machine().gpu(current_context().gpu);
    require(machine().dma_buf && gpu.does_rdma(), not_supported);
    require(handle && type == dma_buf_descriptor && flags == 0, invalid_value);
    const std::size_t page = std::max(host_page(), machine().page_bytes());
    require(bytes > 0 && address % page == 0 && bytes % page == 0, invalid_value);
    const auto memory = find_allocation(address);
    require(memory && may_go_to_nic(*memory, address, bytes), invalid_value);
    const DmaBuf exported{DmaBuf::signature, address, bytes};
    *handle = new_memory_file(sizeof exported);
    require(::pwrite(*handle, &exported, sizeof exported, 0) == sizeof exported, out_of_memory);
  });
}

namespace dma {

int pin(void* address, std::size_t bytes, Memory& memory) {
  const auto start = reinterpret_cast<Address>(address);
  const auto allocation = find_allocation(start);
  memory = {static_cast<char*>(address)};
  if (!allocation || allocation->kind == MemoryKind::pinned) {
    const std::size_t lead = start % host_page();
    const bool mapped = ::msync(reinterpret_cast<void*>(start - lead), lead + bytes, MS_ASYNC) == 0;
    return mapped ? 0 : EFAULT;
  }
  if (machine().peermem == "none" || !may_go_to_nic(*allocation, start, bytes) ||
      !machine().gpu(allocation->gpu).does_rdma())
    return EFAULT;
  memory = {memory.data, allocation, "peermem"};
  return 0;
}

int attach(int dma_buf, std::size_t offset, std::size_t bytes, Memory& memory) {
  DmaBuf exported;
  if (::pread(dma_buf, &exported, sizeof exported, 0) < 0 && errno == EBADF) return EBADF;
  if (exported.mark != DmaBuf::signature || offset > exported.size ||
      bytes > exported.size - offset)
    return EINVAL;
  memory = {reinterpret_cast<char*>(exported.address + offset), find_allocation(exported.address),
            "dma-buf"};
  return memory.on_gpu ? 0 : EINVAL;
}

double seconds_spent_on(int gpu) { return nic_seconds.at(static_cast<std::size_t>(gpu)); }

Burst::Burst(int nic, bool in_company)
    : nic_(nic), in_company_(in_company), passage_{.transfer = next_burst()} {}

bool Burst::suffers(FaultKind kind, const Memory& memory) const {
  return memory.on_gpu &&
         FaultyLink::suffers(kind, nic_source(nic_), memory.on_gpu->gpu, memory.probe, in_company_);
}

FaultyLink* Burst::fault_on(const Memory& memory) const {
  if (!memory.on_gpu) return nullptr;
  return FaultyLink::find(nic_source(nic_), memory.on_gpu->gpu, memory.probe, in_company_);
}

double Burst::seconds_for(const Memory& memory, std::size_t bytes) const {
  if (!memory.on_gpu) return 0;
  constexpr double payload_share = 0.93;
  const Nic& nic = machine().nic(nic_);
  const Gpu& gpu = machine().gpu(memory.on_gpu->gpu);
  const double rate =
      std::min({nic.rate * 1e9 / 8, lane_bytes_per_second(nic.generation) * nic.width,
                machine().grace() ? 450e9 : lane_bytes_per_second(gpu.generation) * gpu.lanes()});
  return static_cast<double>(bytes) / (payload_share * rate) *
         (suffers(FaultKind::slow, memory) ? 10 : 1);
}

void Burst::write(const Memory& to, const char* from, std::size_t bytes) {
  if (suffers(FaultKind::reorder, to)) {
    const std::lock_guard lock(driver_mutex());
    std::erase_if(late_writes(), [&](const LateWrite& late) {
      const bool lands = late.nic == nic_ && late.to.on_gpu->gpu == to.on_gpu->gpu &&
                         late.transfer != passage_.transfer;
      if (lands) std::ranges::copy(late.data, late.to.data);
      return lands;
    });
    constexpr std::size_t packet = 256;
    const std::size_t in_time = bytes - std::min(bytes, packet);
    late_writes().push_back(
        {nic_, passage_.transfer, {to.data + in_time, to.on_gpu}, {from + in_time, from + bytes}});
    std::memmove(to.data, from, in_time);
  } else if (FaultyLink* fault = fault_on(to)) {
    fault->write(passage_, *to.on_gpu, offset_of(to), from, bytes);
  } else {
    std::memmove(to.data, from, bytes);
  }
}

Outcome Burst::copy(const Memory& to, const Memory& from, std::size_t bytes) {
  if (suffers(FaultKind::hang, from) || suffers(FaultKind::hang, to)) return Outcome::stuck;
  if (suffers(FaultKind::protection, from) || suffers(FaultKind::protection, to))
    return Outcome::refused;
  if (FaultyLink* fault = fault_on(from)) {
    std::vector<char> read(bytes);
    fault->read(passage_, *from.on_gpu, offset_of(from), read.data(), bytes);
    write(to, read.data(), bytes);
  } else {
    write(to, from.data, bytes);
  }
  // Reading and writing overlap, as PCIe carries both ways at once.
  const double seconds = std::max(seconds_for(from, bytes), seconds_for(to, bytes));
  const int source = from.on_gpu ? from.on_gpu->gpu.load() : host;
  const int target = to.on_gpu ? to.on_gpu->gpu.load() : host;
  if (source != host) nic_seconds.at(static_cast<std::size_t>(source)) += seconds;
  if (target != host && target != source)
    nic_seconds.at(static_cast<std::size_t>(target)) += seconds;
  return Outcome::done;
}

}  // namespace dma
}  // namespace sim
