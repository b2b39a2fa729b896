#pragma once

// What tests and logs have shown over time. It holds no verdict: the judge derives those.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/results/conditions.hpp"
#include "model/results/subject.hpp"

namespace p2pdoctor {

// Microseconds since 1970, raised where need be so that a clock set back reorders nothing.
using Order = std::int64_t;

struct Result {
  Subject subject{};
  ProbeResult probe{};  // without a name, it says why nothing was tested
  Coverage covered{};
  std::optional<Measurement>
      measurement{};            // of a benchmark; the subject stands for its from and to
  std::vector<Part> culprit{};  // the GPU or pair that a failure among several was traced to
  Order order = 0;
  std::string time{};  // when its run began
  std::shared_ptr<const Conditions> conditions{};
  std::optional<ErrorRate> errors{};       // of a counter under stress; its peer is in the culprit
  std::optional<Collective> collective{};  // of NCCL; the subject and probe stand for its own

  [[nodiscard]] bool is_test() const { return !probe.name.empty() && probe.code != Why::forgotten; }
  [[nodiscard]] Subject blamed() const {
    return culprit.empty()
               ? subject
               : Subject{culprit.size() == 1 ? SubjectKind::gpu : SubjectKind::pair, culprit};
  }
  // A run with something changed, which only helps to explain a failure.
  [[nodiscard]] bool is_comparison() const { return collective && collective->control; }
  [[nodiscard]] bool explains(const Result& failure) const {
    return collective && failure.collective && collective->run == failure.collective->run;
  }
  // The user's own code that the test ran, and its settings.
  [[nodiscard]] std::string software() const {
    return collective
               ? collective->library + collective->version + variables_text(collective->environment)
               : "";
  }
  // Whether the subject's earlier passes no longer speak for it, though no test failed.
  [[nodiscard]] bool ends_passes() const;
};

// A result for a subject that was not tested.
Result untested(Subject subject, Reason reason);

// Once made, a result is shared and never changed.
using ResultRef = std::shared_ptr<const Result>;

// A fatal event, and when it was first seen.
struct FatalEvent {
  Event event{};
  std::string boot{};
  Order order = 0;

  void fields(auto& field) {
    field("event", event);
    field("boot", boot);
    field("order", order);
  }
};

struct Record {
  std::vector<ResultRef> results{};  // oldest first, as are the sightings
  std::vector<FatalEvent> fatal_events{};

  [[nodiscard]] Order next_order() const;  // later than all that it holds
  void merge(const Record& other);         // what both hold is kept once
};

}  // namespace p2pdoctor
