#include "cuda/memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "description.hpp"

namespace sim {
namespace {

std::map<Address, std::shared_ptr<Allocation>>& allocations() {
  static auto* const table = new std::map<Address, std::shared_ptr<Allocation>>;
  return *table;
}

std::size_t free_bytes(int gpu) {
  const std::lock_guard lock(driver_mutex());
  std::size_t left = static_cast<std::size_t>(machine().gpu(gpu).free_mib) << 20;
  for (const auto& [base, allocation] : allocations()) {
    const bool takes_room =
        allocation->kind != MemoryKind::managed && allocation->kind != MemoryKind::imported;
    if (allocation->gpu == gpu && takes_room) left -= std::min(left, allocation->size);
  }
  return left;
}

// The driver starts large allocations on a large page, and packs small ones together. So a small
// one is put off the 64 KiB boundary here, where the host's own pages allow it.
void* reserve_for(std::size_t bytes) {
  constexpr std::size_t large_page = 64 << 10;
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t size = (bytes + page - 1) / page * page;
  void* range = ::mmap(nullptr, size + large_page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(range != MAP_FAILED, out_of_memory);
  const std::size_t lead =
      ((bytes < 1 << 20 ? page : 0) - reinterpret_cast<Address>(range)) % large_page;
  char* start = static_cast<char*>(range) + lead;
  if (lead > 0) ::munmap(range, lead);
  ::munmap(start + size, large_page - lead);
  return start;
}

Address allocate(MemoryKind kind, std::size_t bytes) {
  const Context& context = current_context();
  require(bytes > 0, invalid_value);
  if (kind == MemoryKind::plain) require_room(context.gpu, bytes);
  const auto allocation =
      kind == MemoryKind::plain
          ? std::make_shared<Allocation>(kind, context.gpu, bytes, -1, reserve_for(bytes))
          : std::make_shared<Allocation>(kind, host, bytes);
  allocation->context = &context;
  return enrol(allocation);
}

}  // namespace

int new_memory_file(std::size_t bytes) {
  constexpr unsigned close_on_exec = 1;
  const auto fd =
      static_cast<int>(::syscall(SYS_memfd_create, "simulated GPU memory", close_on_exec));
  require(fd >= 0 && ::ftruncate(fd, static_cast<off_t>(bytes)) == 0, out_of_memory);
  return fd;
}

Allocation::Allocation(MemoryKind of_kind, int on_gpu, std::size_t bytes, int file, void* at)
    : kind(of_kind), gpu(on_gpu), size(bytes), fd(file >= 0 ? file : new_memory_file(bytes)) {
  void* mapped = ::mmap(at, size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_POPULATE | (at ? MAP_FIXED : 0), fd, 0);
  require(mapped != MAP_FAILED, out_of_memory);
  data = static_cast<char*>(mapped);
}

Allocation::~Allocation() {
  // A mapping lies in a range that stays reserved until its owner frees that too.
  if (kind != MemoryKind::mapped) ::munmap(data, size);
  ::close(fd);
}

bool Allocation::reachable_from(const Context& accessor) const {
  const std::lock_guard lock(driver_mutex());
  if (kind == MemoryKind::pinned || kind == MemoryKind::managed) return true;
  if (kind == MemoryKind::mapped) return grants->contains(accessor.gpu);
  if (kind == MemoryKind::imported) return context == &accessor;
  if (gpu == accessor.gpu) return true;
  return kind == MemoryKind::pooled ? grants->contains(accessor.gpu)
                                    : accessor.peers.contains(context);
}

Address enrol(const std::shared_ptr<Allocation>& allocation) {
  const std::lock_guard lock(driver_mutex());
  allocations()[allocation->base()] = allocation;
  return allocation->base();
}

void release(Address base) {
  const std::lock_guard lock(driver_mutex());
  require(allocations().erase(base) == 1, invalid_value);
}

std::shared_ptr<Allocation> find_allocation(Address address) {
  const std::lock_guard lock(driver_mutex());
  auto after = allocations().upper_bound(address);
  if (after == allocations().begin()) return nullptr;
  --after;
  return address - after->first < after->second->size ? after->second : nullptr;
}

void require_room(int gpu, std::size_t bytes) {
  require(machine().gpu(gpu).allocation_error == 0, machine().gpu(gpu).allocation_error);
  require(bytes <= free_bytes(gpu), out_of_memory);
}

CUDA_API(cuMemGetInfo_v2, std::size_t* free, std::size_t* total) {
  return call([&] {
    *free = free_bytes(current_context().gpu);
    *total = static_cast<std::size_t>(machine().gpu(current_context().gpu).memory_mib) << 20;
  });
}

CUDA_API(cuMemAlloc_v2, Address* address, std::size_t bytes) {
  return call([&] { *address = allocate(MemoryKind::plain, bytes); });
}

CUDA_API(cuMemAllocManaged, Address* address, std::size_t bytes, unsigned /*flags*/) {
  return call([&] { *address = allocate(MemoryKind::managed, bytes); });
}

CUDA_API(cuMemHostAlloc, Address* address, std::size_t bytes, unsigned /*flags*/) {
  return call([&] { *address = allocate(MemoryKind::pinned, bytes); });
}

CUDA_API(cuMemFree_v2, Address address) {
  return call([&] {
    current_context().drain();
    release(address);
  });
}

CUDA_API(cuMemFreeHost, Address address) { return cuMemFree_v2(address); }

}  // namespace sim
