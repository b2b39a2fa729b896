#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {

Reply probe_atomic(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::atomic);
  contexts.connect(request);
  const driver::Context& adder = trial.from().context();
  const GpuContext& owner = trial.to();
  for (const std::size_t bytes : trial.sizes()) {
    const Layout layout = trial.next_layout(bytes);
    owner.poison(owner.target(), layout);
    adder.launch("add_atomically", adder.full_grid(),
                 kernels::PatternArgs{owner.target(), layout, 0});
    adder.wait();
    trial.verify(owner, owner.target(), layout);
  }
  return trial.passed();
}

}  // namespace p2pdoctor::probe
