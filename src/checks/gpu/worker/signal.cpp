#include "checks/gpu/worker/probes.hpp"
#include "supervise/worker/mismatch.hpp"

namespace p2pdoctor::probe {
namespace {

// A fence takes about a microsecond, so either stream fits in one turn on a GPU that is shared.
constexpr unsigned first_messages = 512;
constexpr unsigned bulk_messages = 1536;
// About a word of a message for each thread: more would only make the fences slower.
constexpr unsigned threads = 192;

enum class Exchange { done, never_met, flag_lost };

Exchange exchange(Trial& trial, std::size_t bytes) {
  // A poll takes up to about a microsecond, so a spin ends well inside a display's watchdog.
  constexpr unsigned spins = 1 << 20;
  const GpuContext& sender = trial.from();
  const GpuContext& receiver = trial.to();
  const Layout layout = trial.next_layout(bytes);
  receiver.poison(receiver.target(), layout);
  receiver.clear_tally();
  sender.clear_tally();

  const bool bulk = bytes > first_contact_bytes;
  const driver::Grid grid{GpuContext::mailboxes, threads};
  volatile kernels::Meeting& meeting = receiver.meeting_place();
  kernels::SignalArgs args{receiver.target(),
                           layout,
                           receiver.mailbox(),
                           reinterpret_cast<Address>(&meeting),
                           sender.tally(),
                           (bulk ? bulk_messages : first_messages) / grid.blocks,
                           spins,
                           bulk ? 1U : 0U};
  sender.context().launch("signal_send", grid, args);
  args.tally = receiver.tally();
  receiver.context().launch("signal_receive", grid, args);
  meeting.both_queued = layout.key;

  const kernels::Tally sent = sender.read_tally(grid.blocks);
  const kernels::Tally received = receiver.read_tally(grid.blocks);
  if (received.wrong > 0)
    throw ProbeEnded(
        describe_word(layout, received.sample_index, received.sample_word, received.wrong));
  if (sent.alone + received.alone > 0) return Exchange::never_met;
  if (sent.expired + received.expired > 0) return Exchange::flag_lost;
  trial.verify(receiver, receiver.target(), layout);
  return Exchange::done;
}

}  // namespace

Reply probe_signal(PeerContexts& contexts, const Request& request) {
  Trial trial(contexts, request, Probe::signal);
  contexts.connect(request);
  // One stream would be quicker, but only a second shows a link that keeps serving old data.
  for (const std::size_t bytes : trial.sizes()) {
    const Exchange first = exchange(trial, bytes);
    const Exchange second = first == Exchange::done ? first : exchange(trial, bytes);
    if (first == Exchange::flag_lost && second == Exchange::flag_lost) {
      throw ProbeEnded(Outcome::hang, "both kernels were running, and a flag never arrived, twice");
    }
    if (second != Exchange::done)
      throw ProbeEnded(Outcome::skipped, "the two kernels could not be kept running together");
  }
  return trial.passed();
}

}  // namespace p2pdoctor::probe
