#pragma once

#include <functional>
#include <vector>

#include "fleet/node.hpp"

namespace p2pdoctor::fleet {

// A further look at each report, before its measurements are taken. It runs on several threads.
using Inspection = std::function<void(Report&, Node&)>;

struct Digest {
  Node node;
  std::vector<std::pair<MeasurementKind, Node::Figure>> measurements;
  bool has_end = false;  // it has the members that come last, as written and once sorted
};

// Of the report that a text starts with. Throws InputError.
Digest digest_of(const std::string& text, const Inspection& inspect = {});

}  // namespace p2pdoctor::fleet
