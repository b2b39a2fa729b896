#include "supervise/interruption.hpp"

namespace p2pdoctor::probe {
namespace {

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

Interruption::Interruption() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interrupted = 1; };
  for (std::size_t i = 0; i < signals.size(); ++i) {
    ::sigaction(signals.at(i), nullptr, &previous_.at(i));
    const bool under_nohup = signals.at(i) == SIGHUP && previous_.at(i).sa_handler == SIG_IGN;
    if (!under_nohup) ::sigaction(signals.at(i), &action, nullptr);
  }
}

Interruption::~Interruption() {
  for (std::size_t i = 0; i < signals.size(); ++i)
    ::sigaction(signals.at(i), &previous_.at(i), nullptr);
}

bool Interruption::requested() { return interrupted != 0; }

}  // namespace p2pdoctor::probe
