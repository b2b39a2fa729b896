#pragma once

#include <string_view>
#include <vector>

#include "diagnose/case.hpp"

namespace p2pdoctor::diagnose {

constexpr int recovery_action = 154;

enum class XidGroup { application, pcie, lost, nvlink, memory, memory_contained, firmware };

struct Xid {
  int code;
  XidGroup group;
  std::string_view meaning;
  std::string_view source;
};

const Xid* find_xid(int code);  // null for one that is not in the table

// Nothing for an event that is no known Xid, or that only follows from another.
std::optional<XidGroup> group_of(const Event& event, const Machine& machine);

// The run's Xid events of one group.
std::vector<const Event*> xids_of(const Machine& machine, XidGroup group);

std::vector<const Event*> unknown_xids(const Machine& machine);

}  // namespace p2pdoctor::diagnose
