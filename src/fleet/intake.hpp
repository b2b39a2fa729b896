#pragma once

#include <string>
#include <vector>

#include "fleet/digest.hpp"

namespace p2pdoctor::fleet {

// What the inputs held, in their order.
struct Intake {
  std::vector<Node> nodes;
  std::vector<MeasurementKind> measurement_kinds;
  std::vector<Damaged> damaged;
  std::vector<std::string> skipped;  // other files in the folders
};

// Reads files, folders, and "-" for standard input. What is damaged or unreadable is noted and
// stops nothing. Throws InputError past max_hosts reports, or if none of the paths exists.
Intake read_reports(const std::vector<std::string>& paths, const Inspection& inspect = {});

}  // namespace p2pdoctor::fleet
