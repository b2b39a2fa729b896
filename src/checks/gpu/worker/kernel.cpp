#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {
namespace {

Reply copy_by_kernel(Trial& trial, const GpuContext& sender, const GpuContext& receiver) {
  const auto copy = [&](const char* kernel, const Layout& layout) {
    const driver::Context& starter = trial.from().context();
    trial.prepare(sender, receiver, layout);
    starter.launch(kernel, starter.full_grid(),
                   payload(receiver.target(), sender.source(), layout));
    starter.wait();
    trial.verify(receiver, receiver.target(), layout);
  };
  constexpr std::size_t narrow_bytes = std::size_t{64} * 1024;
  copy("copy_wide", trial.next_layout(trial.sizes().front()));
  copy("copy_narrow", trial.next_layout(narrow_bytes, 1));
  copy("copy_wide", trial.next_layout(narrow_bytes, 6));  // off the cache lines' edges
  copy("copy_wide", trial.next_layout(trial.sizes().back()));
  return trial.passed();
}

}  // namespace

Reply probe_kernel_read(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::kernel_read);
  contexts.connect(request);
  return copy_by_kernel(trial, trial.to(), trial.from());
}

Reply probe_kernel_write(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::kernel_write);
  contexts.connect(request);
  return copy_by_kernel(trial, trial.from(), trial.to());
}

}  // namespace p2pdoctor::probe
