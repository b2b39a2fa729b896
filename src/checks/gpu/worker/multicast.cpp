// It proves that the driver and Fabric Manager can set multicast up. It moves no data.

#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {
namespace {

using driver::cuda;
using driver::Owned;

Owned<Address> owned_handle(Address handle) {
  return {handle, [](Address owned) { cuda().vmm_release.attempt(owned); }};
}

// The last to be made is the first to be given back.
struct Resources {
  std::vector<Owned<Address>> list;
  ~Resources() {
    while (!list.empty()) list.pop_back();
  }
};

void bind_memory(Address object, int device, std::size_t size, Resources& held) {
  const driver::AllocationProperties properties{.handle_types = driver::cu::posix_descriptor,
                                                .location = device};
  Address memory = 0;
  cuda().vmm_create(&memory, size, &properties, 0);
  held.list.push_back(owned_handle(memory));
  cuda().multicast_bind(object, 0, memory, 0, size, 0);
  held.list.emplace_back(object, [device, size](Address bound) {
    cuda().multicast_unbind.attempt(bound, device, 0, size);
  });
}

}  // namespace

Reply probe_multicast(PeerContexts& contexts, const Request& request) {
  std::vector<int> devices;
  devices.reserve(request.gpus.size());
  for (const Slot& slot : request.gpus)
    devices.push_back(contexts.station(slot).context().device());
  contexts.station(request.gpus.front()).context().use();

  driver::MulticastProperties properties{.devices = static_cast<unsigned>(devices.size()),
                                         .size = 2 * mebibyte};
  std::size_t page = 0;
  cuda().multicast_granularity(&page, &properties, 0);
  const std::size_t size = properties.size = (properties.size + page - 1) / page * page;

  Resources held;
  Address object = 0;
  const int status = cuda().multicast_create.attempt(&object, &properties);
  // That much could be about the request, and not about the fabric.
  if (status == driver::cu::invalid_value)
    throw ProbeEnded(Outcome::skipped, "the driver does not take such an object");
  if (status != 0) driver::throw_call_failed(cuda().multicast_create.symbol(), status);
  held.list.push_back(owned_handle(object));
  // Binding and mapping wait until every GPU has joined.
  for (const int device : devices) cuda().multicast_add(object, device);
  for (const int device : devices) bind_memory(object, device, size, held);

  Address start = 0;
  cuda().vmm_reserve(&start, size, page, 0, 0);
  held.list.emplace_back(start, [size](Address at) { cuda().vmm_unreserve.attempt(at, size); });
  cuda().vmm_map(start, size, 0, object, 0);
  held.list.emplace_back(start, [size](Address at) { cuda().vmm_unmap.attempt(at, size); });
  for (const int device : devices) {
    const driver::Access access{.location = device};
    cuda().vmm_set_access(start, size, &access, 1);
  }
  return {{.result = Outcome::pass}};
}

}  // namespace p2pdoctor::probe
