#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace p2pdoctor::store {

// Where a verdict may be: this user's folder, which comes first, and root's.
std::vector<std::filesystem::path> all_folders(const std::string& host);

// Whether the folder's files would be gone after a reboot, or with the container.
bool is_short_lived(const std::filesystem::path& folder, bool in_container);

}  // namespace p2pdoctor::store
