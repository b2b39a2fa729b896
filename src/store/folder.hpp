#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "store/store.hpp"

namespace p2pdoctor::store {

// Where a verdict may be: this user's folder, which comes first, and root's.
std::vector<std::filesystem::path> all_folders(const std::string& host);

// Whether the folder's files would be gone after a reboot, or with the container.
bool is_short_lived(const std::filesystem::path& folder, bool in_container);

constexpr const char* verdict_file = "verdict.json";

// Reads all these folders, and writes to the first. docs/formats.md lists the files.
std::shared_ptr<Store> store_in(std::vector<std::filesystem::path> folders);

}  // namespace p2pdoctor::store
