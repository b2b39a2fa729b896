#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {
namespace {

Reply copy_by_engine(Trial& trial, const GpuContext& sender, const GpuContext& receiver) {
  const driver::Context& starter = trial.from().context();
  for (const std::size_t bytes : trial.sizes()) {
    const Layout layout = trial.next_layout(bytes);
    trial.prepare(sender, receiver, layout);
    const auto copy = payload(receiver.target(), sender.source(), layout);
    starter.use();
    driver::cuda().copy_peer(copy.destination, receiver.context().handle(), copy.source,
                             sender.context().handle(), copy.bytes, starter.stream());
    starter.wait();
    trial.verify(receiver, receiver.target(), layout);
  }
  return trial.passed();
}

}  // namespace

Reply probe_copy_read(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::copy_read);
  contexts.connect(request);
  return copy_by_engine(trial, trial.to(), trial.from());
}

Reply probe_copy_write(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::copy_write);
  contexts.connect(request);
  return copy_by_engine(trial, trial.from(), trial.to());
}

// Without peer access, the same call makes the driver go through the host.
Reply probe_staged_copy(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::staged_copy);
  contexts.disconnect();
  return copy_by_engine(trial, trial.from(), trial.to());
}

}  // namespace p2pdoctor::probe
