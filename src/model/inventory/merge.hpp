#pragma once

#include <map>
#include <vector>

#include "model/inventory/machine.hpp"

namespace p2pdoctor {

// Gives `into` each fact that it lacks and `other` has.
void fill_gaps(Gpu& into, const Gpu& other);
void fill_gaps(Pair& into, const Pair& other);
void fill_gaps(PciDevice& into, const PciDevice& other);
void fill_gaps(System& into, const System& other);

// Joins what several sources say of one machine, which must not have pairs yet.
void merge_by_bus_id(Machine& machine, const std::vector<Machine>& listings);

// Gives the machine these GPUs, numbered afresh, and keeps the pairs among them. Each still has its
// old index, or -1 if it is new.
void replace_gpus(Machine& machine, std::vector<Gpu> gpus);

// Adds the missing pairs among the GPUs in scope, and sorts them all.
void form_pairs(Machine& machine);

// From old GPU numbers to new. The paths of a GPU that has none are dropped.
void renumber_nic_paths(Machine& machine, const std::map<int, int>& numbers);

}  // namespace p2pdoctor
