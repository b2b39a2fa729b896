#pragma once

#include <CLI/CLI.hpp>

namespace p2pdoctor::cli {

// Lets an option in seconds also take 15m, 12h or 7d.
inline CLI::Validator as_seconds() {
  const std::map<std::string, double> units{
      {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  return CLI::AsNumberWithUnit(units).description("");
}

}  // namespace p2pdoctor::cli
