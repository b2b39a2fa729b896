#pragma once

#include <vector>

#include "model/report/report.hpp"

namespace p2pdoctor::stress {

// For each link of a round: how many of the round's flows cross the most crowded hop of its way, in
// its direction. A link from a GPU to itself is its host link, which is busy both ways.
std::vector<int> count_sharers(const Machine& machine, const std::vector<PairId>& links,
                               bool reads);

}  // namespace p2pdoctor::stress
