#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {

// The host checks here too, so that the kernels that judge every pair are themselves judged once.
Reply probe_alone(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::alone);
  const GpuContext& gpu = trial.from();

  const Layout small = trial.next_layout(std::min(mebibyte, gpu.capacity()));
  gpu.fill(gpu.source(), small);
  const auto words = gpu.download(gpu.source(), small);
  check_on_host(small, words);
  gpu.poison(gpu.target(), small);
  gpu.upload(gpu.target(), words);
  trial.verify(gpu, gpu.target(), small);

  // All of both buffers, so that a bad cell in either is never blamed on a link.
  const Layout whole = trial.next_layout(gpu.capacity());
  gpu.fill_source(gpu.source(), whole);
  gpu.poison(gpu.target(), whole);
  gpu.context().launch("copy_wide", gpu.context().full_grid(),
                       payload(gpu.target(), gpu.source(), whole));
  trial.verify(gpu, gpu.target(), whole);
  return trial.passed();
}

}  // namespace p2pdoctor::probe
