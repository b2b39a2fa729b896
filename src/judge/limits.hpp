#pragma once

// Holds a result to its limits. Nothing else in the judge reads a measurement or a counter.

#include "model/results/record.hpp"

namespace p2pdoctor::judge {

enum class FaultKind { below_requirement, errors, slow, broken };

std::vector<FaultKind> faults_in(const Result& result);

// Whether the pass keeps the limits that the fault missed, wherever it brings none of its own.
bool is_within_limits(const Result& pass, const Result& fault, FaultKind kind);

std::string describe(const Result& fault, FaultKind kind);

}  // namespace p2pdoctor::judge
