#pragma once

// What several formats say about NICs, collectives and the load.

#include <string>
#include <vector>

#include "model/inventory/machine.hpp"
#include "model/report/report.hpp"
#include "render/terminal.hpp"

namespace p2pdoctor::render {

// NICs, and the paths from GPUs to them, in any format. All is empty for a machine that has none.
// "7 of 8 paths to NICs are verified (1 slow)." Empty for a text, which tests none.
std::string tally_of_nic_paths(const Machine& machine);

std::string nic_title(const Machine& machine);  // says what the tests prove

// A row for each port, and another for each further path to it. The first row names the columns.
std::vector<Row> nic_table(const Machine& machine);

// Paths that are not verified, grouped by what happened to them.
std::vector<std::string> nic_lines(const Report& report);

// Error counters that are not zero, and the bridges that redirect a path.
std::vector<std::string> nic_notes(const Machine& machine);

std::string port_text(const Nic& nic);  // "400 Gb/s", or its state if it is not active

void write_nics(Terminal& out, const Report& report);

// The multicast probe, the library, and each collective, as one line each.
std::vector<std::string> collective_lines(const Machine& machine);

// How long the load ran, how much it checked, and what the counters did; empty if there was none.
std::string stress_line(const Machine& machine);

// For each GPU: its links' speeds, its errors, its heat and its clock over time.
std::string stress_plots(const Machine& machine);

}  // namespace p2pdoctor::render
