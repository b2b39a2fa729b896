#include "supervise/worker/serve.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/file.hpp"
#include "base/text.hpp"
#include "supervise/journal.hpp"

namespace p2pdoctor::probe {
namespace {

// A refusal by the surroundings says nothing about the hardware.
bool is_refusal(int code) {
  namespace cu = driver::cu;
  // This stretch also holds a fabric that is not up, a mismatched driver, and the errors of MPS.
  if (code >= cu::not_permitted && code <= cu::mps_terminated) return true;
  return has(std::array{driver::missing_entry_point, cu::out_of_memory, cu::device_unavailable,
                        cu::no_binary_for_gpu, cu::invalid_ptx, cu::jit_missing, cu::ptx_too_new,
                        cu::jit_disabled, cu::os_call_failed, cu::too_many_peers},
             code);
}

}  // namespace

Reply caught(const std::function<Reply()>& job) {
  try {
    return job();
  } catch (const ProbeEnded& ended) {
    return {ended.result()};
  } catch (const driver::DriverError& error) {
    const bool refused = is_refusal(error.code());
    return {{.result = refused ? Outcome::skipped : Outcome::error,
             .reason = error.what(),
             .code = refused ? Why::refused : Why::driver_error,
             .error = error.code()}};
  } catch (const std::bad_alloc&) {
    return {
        {.result = Outcome::skipped, .reason = "the host is out of memory", .code = Why::refused}};
  }
}

namespace {

// Set once, before the handler that reads it is installed.
std::string_view last_words;

// The supervisor was killed and the machine is still up, so its open intent is no freeze.
[[noreturn]] void on_supervisor_death(int /*signal*/) {
  if (::write(worker_journal_fd, last_words.data(), last_words.size()) > 0)
    ::fdatasync(worker_journal_fd);
  ::_exit(1);
}

void outlive_nobody(int run) {
  static const std::string record = Journal::closing_record(run);
  last_words = record;
  std::signal(SIGHUP, on_supervisor_death);
  ::prctl(PR_SET_PDEATHSIG, SIGHUP);
}

std::optional<std::string> next_line() {
  std::string line;
  std::array<char, 4096> block{};
  while (!line.ends_with('\n')) {
    const ssize_t got = ::read(worker_socket_fd, block.data(), block.size());
    if (got <= 0) return std::nullopt;
    line.append(block.data(), static_cast<std::size_t>(got));
  }
  return line;
}

}  // namespace

void size_queues(const Request& request) {
  if (request.one_queue) ::setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
}

Reply open_gpu(PeerContexts& contexts, const Request& request) {
  size_queues(request);
  return {.result = {.result = Outcome::pass},
          .size = static_cast<std::int64_t>(contexts.station(request.gpus.front()).capacity())};
}

Reply as_listing(Machine machine) {
  return {.result = {.result = Outcome::pass}, .listing = std::move(machine)};
}

void serve(const Jobs& jobs) {
  const Descriptor socket(worker_socket_fd);

  std::signal(SIGPIPE, SIG_IGN);
  PeerContexts contexts;
  while (const auto line = next_line()) {
    // An empty line is goodbye. The driver frees everything faster at exit than we could.
    if (line->starts_with('\n')) ::_exit(0);
    const Request request = request_from(*line);
    if (last_words.empty()) outlive_nobody(request.run);
    const Reply reply = caught([&] { return jobs.at(request.job)(contexts, request); });
    if (!socket.write_all(to_line(reply))) break;
  }
  on_supervisor_death(0);
}

}  // namespace p2pdoctor::probe
