#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "supervise/protocol.hpp"

namespace p2pdoctor::probe {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline Clock::time_point after(Seconds wait) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(wait);
}

// A worker, seen from the supervisor. No method waits without a limit.
class WorkerLink {
 public:
  virtual ~WorkerLink() = default;

  virtual void send(const Request& request) = 0;
  virtual std::optional<Reply> poll() = 0;  // waits at most a moment
  [[nodiscard]] virtual bool hung_up() const = 0;

  virtual void ask_to_leave() = 0;
  virtual void kill() = 0;
  virtual bool wait_for_exit(Clock::time_point until) = 0;
  [[nodiscard]] virtual std::string how_it_ended() const = 0;
  [[nodiscard]] virtual int pid() const = 0;
};

// Nothing if the worker hangs up or is late, or if the program is interrupted.
std::optional<Reply> ask_once(WorkerLink& worker, const Request& request, Seconds limit);

// Starts a worker in the named role, and lends it the journal.
using Launcher =
    std::function<std::unique_ptr<WorkerLink>(const std::string& role, int journal_fd)>;

// Starts this program again, as `p2pdoctor worker ROLE`.
std::unique_ptr<WorkerLink> launch_process(const std::string& role, int journal_fd);

}  // namespace p2pdoctor::probe
