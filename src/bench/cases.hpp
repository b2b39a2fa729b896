#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/measurement.hpp"

namespace p2pdoctor::bench {

enum class Shape {
  host,      // one GPU and the host
  all_host,  // the same, while every other GPU does likewise
  local,     // within one GPU
  pair,
  all_to_one,  // every peer accesses one GPU; the figure is their total
  one_to_all,
};

enum class Method { engine, kernel, chase, tiny_copies };

struct Case {
  std::string name;
  Shape shape;
  Method method;
  bool reads = false;  // the data flows towards the GPU that starts the access
  bool two_way = false;
  bool staged = false;  // with peer access off

  [[nodiscard]] bool between_gpus() const { return shape >= Shape::pair; }
  [[nodiscard]] const char* unit() const {
    return method == Method::chase ? "ns" : method == Method::tiny_copies ? "us" : "GB/s";
  }
};

// nvbandwidth v0.8's 35 single-node cases under its names, and then ours.
const std::vector<Case>& all_cases();
std::vector<Case> usual_cases();  // what plain `bench` runs
std::vector<Case> brief_cases();  // what `check` adds

// Also knows the brief cases, and any case under the name that a sweep gives it.
const Case* find_case(std::string_view name);

}  // namespace p2pdoctor::bench
