#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "model/report/report.hpp"
#include "supervise/supervisor.hpp"

namespace p2pdoctor::probe {

struct Force {
  bool risky = false;
  bool busy = false;
  bool marked = false;
};

// Why probing a pair or a path could take the machine down, or nothing.
struct Cautions {
  std::function<std::string(const Pair&)> of_pair;
  std::function<std::string(const NicPath&)> of_path;
};

// The most that may be measured.
enum class Load { quick, one_link, several_links };

// What the freezes on record leave safe to try.
struct Marks {
  std::set<PairId> barred{};  // a GPU alone is the pair of it with itself
  std::set<NicPathId> barred_paths{};
  Load load = Load::several_links;
};

struct Clearance {
  std::set<PairId> pairs{};  // and GPUs, as in Marks
  std::set<NicPathId> nic_paths{};
  Load load = Load::several_links;
};

using Confirm = std::function<bool(const std::vector<std::string>& concerns)>;

// Decides what may be probed, and records why the rest may not. `confirm` is empty without a
// terminal; otherwise it is asked once, about all concerns together.
Clearance apply_holds(Supervisor& supervisor, const Marks& marks, const Force& force,
                      const Cautions& cautions, const Confirm& confirm);

}  // namespace p2pdoctor::probe
