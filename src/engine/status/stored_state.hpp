#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/platform.hpp"

namespace p2pdoctor::engine {

constexpr const char* journal_file = "journal";

// All that earlier runs have left on this host, from every folder and journal.
struct StoredState {
  std::optional<store::Snapshot> snapshot{};
  Record record{};
  std::vector<probe::Journal> journals{};
  std::vector<std::string> complaints{};
  bool later_format = false;

  // The machine's conditions, with what only an earlier check could read.
  [[nodiscard]] Conditions conditions_now(const Machine& machine) const;
  // The fatal events that it has not heard of: those in the log, and GPUs that are gone.
  [[nodiscard]] std::vector<Event> news_in(const Machine& machine) const;
  // The interfaces on record that are the machine's own.
  [[nodiscard]] std::vector<NetworkInterface> interfaces_of(const Machine& machine) const;
  // Those whose faults count for it: its own, or all if it can tell none for its own.
  [[nodiscard]] std::vector<NetworkInterface> interfaces_for(const Machine& machine) const;
  void add_fatal_event(const Event& event, const std::string& boot);
};

StoredState recall(const Platform& platform, const std::string& boot);

// The results inside a verdict that release 0.1.0 stored.
Record results_of_first_release(const store::Snapshot& snapshot);

}  // namespace p2pdoctor::engine
