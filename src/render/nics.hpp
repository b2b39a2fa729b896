#pragma once

// NICs, and the paths from GPUs to them, in any format. All is empty for a machine that has none.

#include <string>
#include <vector>

#include "model/report.hpp"
#include "render/terminal.hpp"

namespace p2pdoctor::render {

// "7 of 8 paths to NICs are verified (1 slow)." Empty for a text, which tests none.
std::string tally_of_nic_paths(const Machine& machine);

std::string nic_title(const Machine& machine);  // says what the tests prove

// A row for each port, and another for each further path to it. The first row names the columns.
std::vector<Row> nic_table(const Machine& machine);

// Paths that are not verified, grouped by what happened to them.
std::vector<std::string> nic_stories(const Report& report);

// Error counters that are not zero, and the bridges that redirect a path.
std::vector<std::string> nic_notes(const Machine& machine);

std::string port_text(const Nic& nic);  // "400 Gb/s", or its state if it is not active

void write_nics(Terminal& out, const Report& report);

}  // namespace p2pdoctor::render
