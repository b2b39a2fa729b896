#pragma once

#include <string>

#include "engine/platform.hpp"

namespace p2pdoctor::cli {

bool colour_wanted();  // on standard output

void print(const std::string& text);
void say(const std::string& message);  // one line on standard error

// One line on standard error that each call replaces. Only a terminal gets it.
void show_progress(const std::string& activity);
void clear_progress();

// This machine, for jobs that speak through this console.
const engine::Platform& platform();

bool can_ask();
bool ask_yes_or_no(const std::string& question);

}  // namespace p2pdoctor::cli
