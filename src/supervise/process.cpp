#include "supervise/worker_link.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "base/file.hpp"
#include "base/text.hpp"

namespace p2pdoctor::probe {
namespace {

int highest_open_fd() {
  std::int64_t highest = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    highest = std::max(highest, to_integer(entry.path().filename().string()).value_or(0));
  }
  return static_cast<int>(highest);
}

// The worker keeps none of our descriptors: one that cannot die must not hold a pipe open.
[[noreturn]] void become_worker(const char* role, int socket, int journal, int highest_fd) {
  ::setsid();  // out of reach of the terminal's Ctrl-C: we decide when it is killed
  const int spare = std::max(highest_fd, worker_journal_fd) + 1;
  const int null = ::fcntl(::open("/dev/null", O_RDWR), F_DUPFD, spare);
  socket = ::fcntl(socket, F_DUPFD, spare);
  journal = journal >= 0 ? ::fcntl(journal, F_DUPFD, spare) : null;
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null, standard);
  ::dup2(socket, worker_socket_fd);
  ::dup2(journal, worker_journal_fd);
  for (int fd = worker_journal_fd + 1; fd <= std::max({null, socket, journal}); ++fd) ::close(fd);
  ::execl("/proc/self/exe", "p2pdoctor", "worker", role, nullptr);
  ::_exit(127);
}

class Process final : public WorkerLink {
 public:
  Process(const std::string& role, int journal_fd);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() override { kill(); }

  void send(const Request& request) override { send_line(to_line(request)); }
  std::optional<Reply> poll() override;
  [[nodiscard]] bool hung_up() const override { return hung_up_; }
  void ask_to_leave() override { send_line("\n"); }
  void kill() override;
  bool wait_for_exit(Clock::time_point until) override;
  [[nodiscard]] std::string how_it_ended() const override;
  [[nodiscard]] int pid() const override { return pid_; }

 private:
  void send_line(const std::string& line) const;

  pid_t pid_ = -1;
  Descriptor socket_;
  std::string received_;
  bool hung_up_ = false;
  std::optional<int> status_;
};

Process::Process(const std::string& role, int journal_fd) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::runtime_error("cannot start a worker: " + last_system_error());
  }
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const int highest_fd = highest_open_fd();
  pid_ = ::fork();
  if (pid_ == 0) become_worker(role.c_str(), theirs.get(), journal_fd, highest_fd);
  if (pid_ < 0) throw std::runtime_error("cannot start a worker: " + last_system_error());
}

void Process::send_line(const std::string& line) const {
  // A worker that has died shows as a hang-up when its answer is awaited.
  ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<Reply> Process::poll() {
  constexpr int moment_ms = 50;
  pollfd readable{socket_.get(), POLLIN, 0};
  if (::poll(&readable, 1, moment_ms) <= 0) return std::nullopt;
  std::array<char, 16384> block{};
  const ssize_t got = ::read(socket_.get(), block.data(), block.size());
  hung_up_ = got == 0 || (got < 0 && errno != EINTR);
  if (got > 0) received_.append(block.data(), static_cast<std::size_t>(got));
  if (!received_.ends_with('\n')) return std::nullopt;
  return reply_from(std::exchange(received_, {}));
}

void Process::kill() {
  if (!status_) ::kill(pid_, SIGKILL);
}

bool Process::wait_for_exit(Clock::time_point until) {
  while (!status_) {
    int status = 0;
    // An error means that SIGCHLD is ignored and the kernel has reaped it for us.
    if (::waitpid(pid_, &status, WNOHANG) != 0) {
      status_ = status;
    } else if (Clock::now() >= until) {
      return false;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }
  return true;
}

std::string Process::how_it_ended() const {
  if (!status_) return "the worker stopped answering";
  if (WIFSIGNALED(*status_)) {
    return fmt::format("the worker died of signal {} ({})", WTERMSIG(*status_),
                       ::strsignal(WTERMSIG(*status_)));
  }
  return fmt::format("the worker exited with status {}", WEXITSTATUS(*status_));
}

}  // namespace

std::unique_ptr<WorkerLink> launch_process(const std::string& role, int journal_fd) {
  return std::make_unique<Process>(role, journal_fd);
}

}  // namespace p2pdoctor::probe
