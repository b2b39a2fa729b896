#include "verbs/objects.hpp"

namespace sim::verbs {
namespace {

std::size_t page_size() { return machine().page_bytes(); }

bool are_valid_rights(unsigned rights) {
  constexpr unsigned optional = 0x3ffU << 20;  // relaxed ordering is the first of these
  const bool remote_changes = (rights & (remote_write | remote_atomic)) != 0;
  return (rights & ~(optional | 0xfU)) == 0 && (!remote_changes || (rights & local_write) != 0);
}

// The kernel counts whole pages of the host's memory, again for each registration.
std::size_t locked_by(const dma::Memory& memory, std::size_t bytes) {
  if (memory.on_gpu) return 0;
  const std::size_t lead = reinterpret_cast<u64>(memory.data) % page_size();
  return (lead + bytes + page_size() - 1) / page_size() * page_size();
}

bool may_lock(std::size_t bytes) {
  if (machine().root || machine().memlock < 0 || bytes == 0) return true;
  for (const auto& [key, region] : objects().regions) bytes += region.locked;
  return bytes <= static_cast<std::size_t>(machine().memlock);
}

Region* add_region(Domain* domain, const dma::Memory& memory, std::size_t bytes, u64 iova,
                   unsigned rights) {
  const bool same_place_in_page = (iova - reinterpret_cast<u64>(memory.data)) % page_size() == 0;
  if (bytes == 0 || !same_place_in_page || !are_valid_rights(rights)) return fail_with(EINVAL);
  const std::lock_guard lock(objects().mutex);
  const std::size_t locked = locked_by(memory, bytes);
  if (!may_lock(locked)) return fail_with(ENOMEM);
  const u32 key = ++objects().last_number;
  const ibv_mr shown{domain->adapter, domain, memory.data, bytes, key, key, key};
  return &(objects().regions[key] = {shown, domain, iova, rights, locked, memory});
}

}  // namespace

extern "C" {

Region* ibv_reg_mr_iova2(Domain* domain, void* address, std::size_t bytes, u64 iova,
                         unsigned rights) {
  dma::Memory memory;
  if (const int error = dma::pin(address, bytes, memory)) return fail_with(error);
  return add_region(domain, memory, bytes, iova, rights);
}

Region* ibv_reg_mr(Domain* domain, void* address, std::size_t bytes, unsigned rights) {
  return ibv_reg_mr_iova2(domain, address, bytes, reinterpret_cast<u64>(address), rights);
}

Region* ibv_reg_dmabuf_mr(Domain* domain, u64 offset, std::size_t bytes, u64 iova, int fd,
                          unsigned rights) {
  if (!machine().dma_buf) return fail_with(EOPNOTSUPP);
  dma::Memory memory;
  if (const int error = dma::attach(fd, offset, bytes, memory)) return fail_with(error);
  Region* region = add_region(domain, memory, bytes, iova, rights);
  if (region) region->addr = reinterpret_cast<void*>(offset);  // as rdma-core leaves it
  return region;
}

int ibv_dereg_mr(Region* region) {
  const std::lock_guard lock(objects().mutex);
  return objects().regions.erase(u32{region->handle}) == 1 ? 0 : EINVAL;
}

}  // extern "C"
}  // namespace sim::verbs
