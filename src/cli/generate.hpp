#pragma once

// The manual page and the completions, from the commands' definitions. packaging/ holds the result,
// so that a cross-build need not run the program, and a test keeps it current.

#include <CLI/CLI.hpp>
#include <string>

namespace p2pdoctor::cli {

std::string manual_page(const CLI::App& app);
std::string bash_completion(const CLI::App& app);
std::string zsh_completion(const CLI::App& app);

}  // namespace p2pdoctor::cli
