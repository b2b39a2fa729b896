#pragma once

#include <string>
#include <vector>

#include "model/inventory/pair.hpp"
#include "model/results/subject.hpp"

namespace p2pdoctor {

// GPUs that failed in a transfer among them all, which was traced to no one pair.
struct Group {
  std::vector<int> gpus{};  // the first leads; empty if they cannot be placed
  PairVerdict verdict = PairVerdict::untested;
  std::string reason{};
  std::string tested_at{};
  std::vector<ProbeResult> probes{};

  void fields(auto& field) {
    field("gpus", gpus);
    field("verdict", verdict);
    field("reason", reason);
    field("tested_at", tested_at);
    field("probes", probes);
  }
};

// One fault that a subject has had, whether or not it still stands.
struct PastFault {
  SubjectKind subject = SubjectKind::pair;
  std::vector<int> gpus{};
  std::string test{};
  std::string reason{};
  std::string time{};
  bool stands = false;
  bool intermittent = false;
  std::string cleared_at{};  // empty also if a later fault of the same test took its place
  std::string nic{};

  void fields(auto& field) {
    field("subject", subject);
    field("gpus", gpus);
    field.if_present("nic", nic);
    field("test", test);
    field("reason", reason);
    field("time", time);
    field("stands", stands);
    field("intermittent", intermittent);
    field("cleared_at", cleared_at);
  }
};

}  // namespace p2pdoctor
