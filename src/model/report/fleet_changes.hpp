#pragma once

// What changed between two sets of many nodes' reports. docs/formats.md explains the JSON.

#include "model/report/fleet.hpp"

namespace p2pdoctor {

// One change, and the hosts on which it happened.
struct FleetChange {
  std::string what{};  // "state", "bandwidth", "hardware", "cards", or as in a Difference
  std::string before{};
  std::string after{};
  bool is_result = false;
  std::vector<std::string> explained_by{};  // the changes to links that account for a bandwidth
  std::vector<std::string> alongside{};     // what else changed on all these hosts; no proof
  Hosts hosts{};
  std::vector<Difference::Detail> details{};

  void fields(auto& field) {
    field("what", what);
    field("before", before);
    field("after", after);
    field("is_result", is_result);
    field("explained_by", explained_by);
    field("alongside", alongside);
    hosts.fields(field);
    field("details", details);
  }
};

struct FleetChanges {
  int schema = fleet_schema;
  Verdict verdict = Verdict::unknown;  // of the later side
  std::vector<FleetChange> changes{};
  Hosts came{};
  Hosts went{};
  Hosts unchanged{};
  Hosts without_measurements{};  // the two reports have no bandwidth in common
  std::vector<Damaged> damaged{};
  Fleet now{};

  void fields(auto& field) {
    field("schema", schema);
    field("verdict", verdict);
    field("changes", changes);
    field("came", came);
    field("went", went);
    field("unchanged", unchanged);
    field("without_figures", without_measurements);
    field("damaged", damaged);
    field("now", now);
  }
};

std::string fleet_changes_to_json(const FleetChanges& changes);

}  // namespace p2pdoctor
