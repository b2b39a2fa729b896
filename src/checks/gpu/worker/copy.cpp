#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {
namespace {

Reply copy_by_engine(Trial& trial, const Station& sender, const Station& receiver) {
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

Reply probe_copy_read(Rig& rig, const Request& request) {
  Trial trial(rig, request, Probe::copy_read);
  rig.connect(request);
  return copy_by_engine(trial, trial.to(), trial.from());
}

Reply probe_copy_write(Rig& rig, const Request& request) {
  Trial trial(rig, request, Probe::copy_write);
  rig.connect(request);
  return copy_by_engine(trial, trial.from(), trial.to());
}

// Without peer access, the same call makes the driver go through the host.
Reply probe_staged_copy(Rig& rig, const Request& request) {
  Trial trial(rig, request, Probe::staged_copy);
  rig.disconnect();
  return copy_by_engine(trial, trial.from(), trial.to());
}

}  // namespace p2pdoctor::probe
