#include "collect/root.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/file.hpp"
#include "base/text.hpp"

namespace p2pdoctor::collect {

namespace fs = std::filesystem;

Root Root::from_environment() {
  const char* base = std::getenv("P2PDOCTOR_ROOT");
  return Root(base && *base ? base : "/");
}

fs::path Root::locate(const std::string& path) const {
  return base_ / fs::path(path).relative_path();
}

bool Root::exists(const std::string& path) const {
  std::error_code ignored;
  return fs::exists(locate(path), ignored);
}

std::optional<std::string> Root::bytes(const std::string& path) const {
  return read_file(locate(path));
}

std::string Root::text(const std::string& path) const {
  return std::string(trim(bytes(path).value_or("")));
}

std::vector<std::string> Root::list(const std::string& folder) const {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(locate(folder), ignored)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::string Root::link_name(const std::string& path) const {
  std::error_code ignored;
  return fs::read_symlink(locate(path), ignored).filename();
}

void Root::read_into(Fact<std::string>& fact, const std::string& path) const {
  if (const std::string value = text(path); !value.empty()) fact.set(value, {path});
}

}  // namespace p2pdoctor::collect
