#include "launcher/command.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

namespace sim {
namespace {

// All are stopped before any is killed, so that none sees another die and gets to react.
void kill_descendants() {
  std::set<pid_t> stopped;
  for (bool more = true; more;) {
    more = false;
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      pid_t pid = 0;
      if (!(std::istringstream(entry.path().filename()) >> pid) || stopped.contains(pid)) continue;
      const pid_t parent = parent_of(entry.path());
      if (parent != ::getpid() && !stopped.contains(parent)) continue;
      ::kill(pid, SIGSTOP);
      stopped.insert(pid);
      more = true;
    }
  }
  for (const pid_t pid : stopped) ::kill(pid, SIGKILL);
  while (::wait(nullptr) > 0) continue;
}

[[noreturn]] void become(std::vector<std::string>& command, const sigset_t& mask) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  ::execvp(words[0], words.data());
  std::perror(("p2pdoctor-sim: " + command[0]).c_str());
  ::_exit(127);
}

}  // namespace

pid_t parent_of(const std::filesystem::path& process) {
  std::string stat;
  std::getline(std::ifstream(process / "stat"), stat);
  char state = 0;
  pid_t parent = 0;
  std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
  return parent;
}

int run_command(std::vector<std::string> command, const std::function<void()>& before_start,
                const std::function<void()>& after_freeze) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);  // orphans stay ours, so that a freeze finds them
  sigset_t awaited;
  sigset_t original;
  ::sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGUSR1, SIGINT, SIGTERM, SIGHUP})
    ::sigaddset(&awaited, signal);
  ::sigprocmask(SIG_BLOCK, &awaited, &original);
  const pid_t child = ::fork();
  if (child < 0) throw std::runtime_error("cannot start a process");
  if (child == 0) {
    before_start();
    become(command, original);
  }

  while (true) {
    int signal = 0;
    ::sigwait(&awaited, &signal);
    if (signal == SIGUSR1) {
      kill_descendants();
      after_freeze();
      return 128 + SIGKILL;
    }
    if (signal != SIGCHLD) ::kill(child, signal);
    int status = 0;
    while (const pid_t ended = std::max(::waitpid(-1, &status, WNOHANG), 0)) {
      if (ended == child) return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
  }
}

}  // namespace sim
