#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {

// The failed transfer's route, with the host in the middle. If this passes, P2P is to blame.
Reply probe_control(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::control);
  const Layout layout = trial.next_layout(trial.sizes().back());
  const auto relay = [&](const GpuContext& sender, const GpuContext& receiver) {
    sender.fill(sender.source(), layout);
    receiver.poison(receiver.target(), layout);
    receiver.upload(receiver.target(), sender.download(sender.source(), layout));
    trial.verify(receiver, receiver.target(), layout);
  };
  relay(trial.from(), trial.to());
  relay(trial.to(), trial.from());
  return trial.passed();
}

}  // namespace p2pdoctor::probe
