#pragma once

// This host's state folders, and what they hold.

#include <filesystem>
#include <optional>
#include <vector>

#include "model/report.hpp"
#include "store/lock.hpp"

namespace p2pdoctor::cli {

// Where a verdict may be. The first is this user's own.
std::vector<std::filesystem::path> state_folders();
std::filesystem::path own_state_folder();

// What keeps checks and fixes apart. It is not taken yet. Creates this user's folder.
store::Lock machine_lock();

// What is stored for this host, from every folder. Damaged files are named on standard error.
std::optional<Report> stored_verdict();

}  // namespace p2pdoctor::cli
