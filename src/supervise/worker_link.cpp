#include "supervise/worker_link.hpp"

#include "supervise/interruption.hpp"

namespace p2pdoctor::probe {

std::optional<Reply> ask_once(WorkerLink& worker, const Request& request, Seconds limit) {
  worker.send(request);
  for (const auto until = after(limit); !Interruption::requested();) {
    // A reply that came while this process was held up is in time.
    const bool is_late = Clock::now() > until;
    if (auto reply = worker.poll()) return reply;
    if (is_late || worker.hung_up()) break;
  }
  return std::nullopt;
}

}  // namespace p2pdoctor::probe
