#pragma once

#include <string>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::diagnose {

// The three conditions known to hang machines. Each is false where its evidence is unknown.
bool translated_by_iommu(const Machine& machine, const Pair& pair);
bool redirected_at_switch(const Machine& machine, const Pair& pair);
bool translated_by_iommu(const Machine& machine, const NicPath& path);
bool redirected_at_switch(const Machine& machine, const NicPath& path);
bool claimed_falsely(const Machine& machine, const Pair& pair);

// Why probing this pair or path could take the machine down, or nothing.
std::string risk_of(const Machine& machine, const Pair& pair);
std::string risk_of(const Machine& machine, const NicPath& path);

// Why it needs consent all the same, or nothing.
std::string doubt_about(const Machine& machine, const Pair& pair);
std::string doubt_about(const Machine& machine, const NicPath& path);

}  // namespace p2pdoctor::diagnose
