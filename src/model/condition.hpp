#pragma once

#include <optional>
#include <string>

#include "model/report.hpp"

namespace p2pdoctor {

// The worst that is known of a machine. `faulty` is a GPU on its own, and `problem` is an error or
// a shortfall that no probe has pinned on a pair or a GPU.
enum class State { ok, unknown, slow, problem, faulty, error, corrupt, hang };
constexpr auto enum_names(State /*unused*/) {
  return std::array{"ok", "unknown", "slow", "problem", "faulty", "error", "corrupt", "hang"};
}

// A report cut down to what a scheduler acts on.
struct Condition {
  State state = State::unknown;
  std::string cause{};  // empty if none was found
  std::optional<Confidence> confidence{};
  std::string detail{};

  [[nodiscard]] Verdict verdict() const {
    return state == State::ok        ? Verdict::ok
           : state == State::unknown ? Verdict::unknown
                                     : Verdict::problem;
  }

  void fields(auto& field) {
    field("state", state);
    field("cause", cause);
    field("confidence", confidence);
    field("detail", detail);
  }
};

}  // namespace p2pdoctor
