#pragma once

// GPUs, links and lanes, beside a baseline's.

#include "diagnose/compare/baseline.hpp"

namespace p2pdoctor::diagnose {

std::vector<Baseline::Count> counts_in(const Machine& machine);
std::vector<Shortfall> short_counts(const Machine& machine);
std::vector<std::string> unseen_counts(const Machine& machine);

}  // namespace p2pdoctor::diagnose
