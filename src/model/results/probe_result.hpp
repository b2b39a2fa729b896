#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "base/fact.hpp"
#include "model/results/probes.hpp"
#include "model/results/reason.hpp"

namespace p2pdoctor {

enum class Outcome { pass, corrupt, hang, error, skipped };
constexpr auto enum_names(Outcome /*unused*/) {
  return std::array{"pass", "corrupt", "hang", "error", "skipped"};
}

enum class MismatchKind { zeros, ones, untouched, stale, misplaced, flipped_bits, garbage };
constexpr auto enum_names(MismatchKind /*unused*/) {
  return std::array{"zeros",        "all-ones",     "untouched", "stale",
                    "other-offset", "flipped-bits", "garbage"};
}

struct Mismatch {
  std::int64_t words = 0;
  std::int64_t first_offset = 0;  // in bytes from the start of the data; negative in the guard band
  MismatchKind kind = MismatchKind::garbage;
  std::string expected{};
  std::string found{};

  void fields(auto& field) {
    field("words", words);
    field("first_offset", first_offset);
    field("kind", kind);
    field("expected", expected);
    field("found", found);
  }
};

// One of our probes, or another tool's test that a paste shows.
struct ProbeResult {
  std::string name{};
  Outcome result = Outcome::skipped;
  std::string reason{};
  std::int64_t bytes = 0;  // moved and checked
  std::optional<Mismatch> mismatch{};
  std::optional<Evidence> evidence{};
  std::optional<Why> code{};
  std::optional<int> error{};  // the driver's number, a NIC's errno or its completion's status

  [[nodiscard]] bool is(Probe probe) const { return name == name_of(probe); }
  [[nodiscard]] bool passed() const { return result == Outcome::pass; }
  [[nodiscard]] bool failed() const { return !passed() && result != Outcome::skipped; }
  // One clause for people: "kernel-read delivered zeros (512 words, from byte 0)".
  [[nodiscard]] std::string description() const;

  void fields(auto& field) {
    field("name", name);
    field("result", result);
    field.if_present("reason", reason);
    field.if_present("code", code);
    field.if_present("error", error);
    field("bytes", bytes);
    field.if_present("mismatch", mismatch);
    field.if_present("evidence", evidence);
  }
};

}  // namespace p2pdoctor
