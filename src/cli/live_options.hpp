#pragma once

#include <CLI/CLI.hpp>
#include <vector>

#include "model/machine.hpp"
#include "probe/gates.hpp"

namespace p2pdoctor::cli {

// The options of every command that touches the GPUs.
struct LiveOptions {
  bool passive = false;
  std::vector<int> gpus;
  double timeout = 10;
  double deadline = 0;
  probe::Force force;
  bool keep_going = false;
  bool cautious = false;
  int loopback = 0;
  Requirements required;
  std::vector<Symptom> symptoms;

  // Each of these includes the one before.
  void add_safety_options(CLI::App& command);
  void add_probing_options(CLI::App& command);
  void add_check_options(CLI::App& command);
};

void add_symptom_option(CLI::App& command, std::vector<Symptom>& symptoms);

}  // namespace p2pdoctor::cli
