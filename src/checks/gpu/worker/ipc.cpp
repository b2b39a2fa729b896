#include "base/text.hpp"
#include "checks/gpu/worker/probes.hpp"

namespace p2pdoctor::probe {
namespace {

// The importer reads the owner's buffer, and then writes over it.
struct IpcLayouts {
  Layout read;
  Layout written;

  IpcLayouts(const Request& request, std::int64_t bytes)
      : read(layout(request, 0, bytes)), written(written_over(read, layout(request, 1, bytes))) {}

  static Layout layout(const Request& request, unsigned step, std::int64_t bytes) {
    return layout_for(request, static_cast<unsigned>(Probe::ipc),
                      2 * static_cast<unsigned>(request.round) + step,
                      static_cast<std::size_t>(bytes));
  }
};

std::string export_handle(Address buffer) {
  driver::IpcHandle handle{};
  driver::cuda().ipc_export(&handle, buffer);
  return hex_text(handle.bytes);
}

driver::IpcHandle handle_from(const std::string& text) {
  driver::IpcHandle handle{};
  read_hex(text, handle.bytes);
  return handle;
}

}  // namespace

Reply ipc_offer(PeerContexts& contexts, const Request& request) {
  const Trial trial(contexts, request, Probe::ipc);
  const GpuContext& owner = trial.to();
  Reply reply = trial.passed();
  reply.result.bytes = static_cast<std::int64_t>(trial.sizes().at(request.round == 0 ? 0 : 1));
  owner.fill_source(owner.target(), IpcLayouts(request, reply.result.bytes).read);
  if (request.round == 0) reply.words = {export_handle(owner.target())};
  return reply;
}

Reply ipc_access(PeerContexts& contexts, const Request& request) {
  const GpuContext& guest = contexts.station(importing_slot(request));
  if (guest.capacity() < static_cast<std::size_t>(request.bytes)) {
    throw ProbeEnded(Outcome::skipped, "too little GPU memory is free for a second process");
  }
  const driver::Context& context = guest.context();
  const IpcLayouts layouts(request, request.bytes);
  auto mapped = std::exchange(contexts.imported(), {});
  if (request.round == 0) {
    mapped = {};
    mapped = context.open_ipc(handle_from(request.words.at(0)));
  }

  guest.poison(guest.target(), layouts.read);
  context.launch("copy_wide", context.full_grid(),
                 payload(guest.target(), mapped.get(), layouts.read));
  guest.check(guest.target(), layouts.read);
  guest.fill_source(guest.source(), layouts.written);
  context.launch("copy_wide", context.full_grid(),
                 payload(mapped.get(), guest.source(), layouts.written));
  context.wait();
  if (request.round == 0) contexts.imported() = std::move(mapped);
  return {{.result = Outcome::pass, .bytes = request.bytes}};
}

Reply ipc_verify(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::ipc);
  trial.verify(trial.to(), trial.to().target(), IpcLayouts(request, request.bytes).written);
  return trial.passed();
}

}  // namespace p2pdoctor::probe
