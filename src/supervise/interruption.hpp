#pragma once

#include <array>
#include <csignal>

namespace p2pdoctor::probe {

// While one exists, Ctrl-C and its kin ask the check to wind up instead of ending the process.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  static bool requested();

 private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, signals.size()> previous_{};
};

}  // namespace p2pdoctor::probe
