#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {

Reply probe_managed(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::managed);
  const GpuContext& writer = trial.from();
  const GpuContext& reader = trial.to();
  if (writer.context().attribute(driver::cu::has_managed) == 0 ||
      reader.context().attribute(driver::cu::has_managed) == 0) {
    throw ProbeEnded(Outcome::skipped, "this GPU or driver has no unified memory");
  }
  for (const std::size_t bytes : trial.sizes()) {
    // New memory each time, so that pages only ever travel from the writer to the reader.
    const Layout layout = trial.next_layout(bytes);
    const auto memory = writer.context().allocate_managed(layout.words * 8);
    writer.fill(memory.get(), layout);
    trial.verify(reader, memory.get(), layout);
  }
  return trial.passed();
}

}  // namespace p2pdoctor::probe
