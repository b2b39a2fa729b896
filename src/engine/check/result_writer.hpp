#pragma once

#include <functional>
#include <string>

#include "engine/status/stored_state.hpp"

namespace p2pdoctor::engine {

// Adds a run's results to the record, and has each stored as it comes. Where bad news cannot be
// stored, it sees to it that no old pass is left standing in silence.
class ResultWriter {
 public:
  // With no store, nothing is kept.
  ResultWriter(StoredState& state, store::Store* store, Conditions conditions, std::string time,
               std::function<void(const std::string&)> warn);

  [[nodiscard]] const Conditions& conditions() const { return *conditions_; }
  [[nodiscard]] bool found_fault() const { return found_fault_; }

  void add(Result result);
  void add(const Event& fatal);

  // Stores these facts with all the results so far, in place of what was stored. Returns whether
  // it could.
  bool fold(Report facts);

 private:
  void append(const Record& news, bool bad);
  void give_up(const std::string& why, bool bad);

  StoredState& state_;
  store::Store* store_;
  std::shared_ptr<const Conditions> conditions_;
  std::string time_;
  std::function<void(const std::string&)> warn_;
  bool found_fault_ = false;
};

}  // namespace p2pdoctor::engine
