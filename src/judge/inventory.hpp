#pragma once

#include <functional>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::judge {

// The parts that are here, or were earlier in this boot.
struct Inventory {
  struct Item {
    Part part{};
    int index = -1;         // of a GPU
    std::string name{};     // of any other part
    bool left_out = false;  // of this run
    bool lost = false;
  };
  std::vector<Item> items{};
  // Whether the route between two items is there. Nothing where only a test can tell.
  std::function<std::optional<bool>(const Item&, const Item&, Way)> offers{};
};

Inventory inventory_of(const Machine& machine);  // which must outlive it

}  // namespace p2pdoctor::judge
