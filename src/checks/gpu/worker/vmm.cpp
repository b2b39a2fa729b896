#include "checks/gpu/worker/probes.hpp"
#include "driver/virtual_memory.hpp"

namespace p2pdoctor::probe {

Reply probe_vmm(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::vmm);
  const GpuContext& guest = trial.from();
  const GpuContext& owner = trial.to();
  if (guest.context().attribute(driver::cu::has_vmm) == 0 ||
      owner.context().attribute(driver::cu::has_vmm) == 0) {
    throw ProbeEnded(Outcome::skipped, "this GPU or driver has no virtual memory calls");
  }
  const auto sizes = trial.sizes();
  const driver::VirtualMemory mapped(owner.context(), guest.context(),
                                     sizes.back() + 2 * guard_bytes);
  const auto copy = [&](Address destination, Address source, const Layout& layout) {
    guest.context().launch("copy_wide", guest.context().full_grid(),
                           payload(destination, source, layout));
    guest.context().wait();
  };
  for (const std::size_t bytes : sizes) {
    const Layout read = trial.next_layout(bytes);
    owner.fill_source(mapped.address(), read);
    guest.poison(guest.target(), read);
    copy(guest.target(), mapped.address(), read);
    trial.verify(guest, guest.target(), read);

    const Layout written = written_over(read, trial.next_layout(bytes));
    guest.fill_source(guest.source(), written);
    copy(mapped.address(), guest.source(), written);
    trial.verify(owner, mapped.address(), written);
  }
  return trial.passed();
}

}  // namespace p2pdoctor::probe
