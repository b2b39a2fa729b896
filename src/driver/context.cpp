#include "driver/context.hpp"

#include "base/text.hpp"
#include "bulk_ptx.hpp"
#include "kernels_ptx.hpp"

namespace p2pdoctor::driver {
namespace {

std::map<std::string, Handle> load_kernels(std::string_view ptx) {
  Handle module = nullptr;
  cuda().module_load(&module, ptx.data());
  std::map<std::string, Handle> kernels;
  constexpr std::string_view marker = ".visible .entry ";
  for (const auto line : split(ptx, "\n(")) {
    if (!line.starts_with(marker)) continue;
    const std::string name(line.substr(marker.size()));
    cuda().module_function(&kernels[name], module, name.c_str());
    // Asking about a kernel forces it to load. Loading it lazily could wait for a spinning one.
    int most_threads = 0;
    cuda().function_attribute(&most_threads, 0, kernels[name]);
  }
  return kernels;
}

}  // namespace

Context::Context(int ordinal, Kind kind) {
  cuda().init(0);
  cuda().device_get(&device_, ordinal);
  Handle created = nullptr;
  const int status = kind == Kind::own
                         ? cuda().context_create.attempt(&created, cu::context_maps_host, device_)
                         : cuda().primary_context.attempt(&created, device_);
  // Older drivers call a GPU that is taken in exclusive mode an invalid device.
  if (status != 0)
    throw_call_failed("cuCtxCreate",
                      status == cu::invalid_device ? cu::device_unavailable : status);
  context_ = {created, [kind](Handle context) {
                if (kind == Kind::own) cuda().context_destroy.attempt(context);
              }};
  stream_ = new_stream();
  kernels_ = load_kernels(kernels_ptx);
  full_grid_.blocks = 2 * static_cast<unsigned>(std::max(attribute(cu::multiprocessors), 1));
}

template <class T>
Owned<T> Context::own(T value, const Entry<T>& release) const {
  return {value, [context = handle(), &release](T owned) {
            cuda().context_set.attempt(context);
            release.attempt(owned);
          }};
}

int Context::attribute(int which) const {
  int value = 0;
  return cuda().device_attribute.attempt(&value, which, device_) == 0 ? value : 0;
}

std::size_t Context::free_memory() const {
  use();
  std::size_t free = 0;
  std::size_t total = 0;
  cuda().memory_info(&free, &total);
  return free;
}

void Context::load_bulk_kernels() const {
  use();
  if (!kernels_.contains("copy_bulk")) kernels_.merge(load_kernels(bulk_ptx));
}

void Context::wait() const {
  use();
  cuda().stream_wait(stream());
}

Owned<Handle> Context::new_stream() const {
  use();
  Handle stream = nullptr;
  cuda().stream_create(&stream, cu::stream_non_blocking);
  return own(stream, cuda().stream_destroy);
}

Owned<Handle> Context::new_event() const {
  use();
  Handle event = nullptr;
  cuda().event_create(&event, 0);
  return own(event, cuda().event_destroy);
}

Owned<Address> Context::allocate(std::size_t bytes) const {
  use();
  Address address = 0;
  cuda().allocate(&address, bytes);
  return own(address, cuda().free);
}

Owned<Address> Context::allocate_managed(std::size_t bytes) const {
  use();
  Address address = 0;
  cuda().allocate_managed(&address, bytes, cu::attach_global);
  return own(address, cuda().free);
}

Owned<void*> Context::allocate_host(std::size_t bytes) const {
  use();
  void* memory = nullptr;
  cuda().allocate_host(&memory, bytes, cu::host_portable | cu::host_mapped);
  return own(memory, cuda().free_host);
}

Owned<Address> Context::open_ipc(const IpcHandle& memory) const {
  use();
  Address address = 0;
  cuda().ipc_open(&address, memory, cu::lazy_peering);
  return own(address, cuda().ipc_close);
}

Owned<Handle> Context::enable_peer(const Context& peer) const {
  use();
  const int status = cuda().enable_peer.attempt(peer.handle(), 0);
  if (status != 0 && status != cu::already_peered)
    throw_call_failed(cuda().enable_peer.symbol(), status);
  return own(peer.handle(), cuda().disable_peer);
}

void Context::launch_with(const std::string& kernel, Grid grid, void* args, Handle on) const {
  use();
  cuda().launch(kernels_.at(kernel), grid.blocks, 1, 1, grid.threads, 1, 1, 0, on, &args, nullptr);
}

}  // namespace p2pdoctor::driver
