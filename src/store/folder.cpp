#include "store/folder.hpp"

#include <linux/magic.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/environment.hpp"

namespace p2pdoctor::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* system_folder = "/var/lib/p2pdoctor";

// Per host, because a home folder is often shared by a whole cluster.
fs::path user_folder(const std::string& host) {
  fs::path base = environment_variable("XDG_STATE_HOME");
  if (!base.is_absolute()) {
    const passwd* user = environment_variable("HOME").empty() ? ::getpwuid(::geteuid()) : nullptr;
    base =
        (user ? fs::path(user->pw_dir) : fs::path(environment_variable("HOME"))) / ".local/state";
  }
  return base / "p2pdoctor" / fs::path(host).filename();
}

}  // namespace

std::vector<fs::path> all_folders(const std::string& host) {
  if (const fs::path chosen = environment_variable("P2PDOCTOR_STATE_DIR"); !chosen.empty())
    return {chosen};
  if (::geteuid() == 0) return {system_folder, user_folder(host)};
  return {user_folder(host), system_folder};
}

bool is_short_lived(const fs::path& folder, bool in_container) {
  struct statfs filesystem {};
  if (::statfs(folder.c_str(), &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC) return true;
  struct stat here {};
  struct stat root {};
  return in_container && ::stat(folder.c_str(), &here) == 0 && ::stat("/", &root) == 0 &&
         here.st_dev == root.st_dev;
}

}  // namespace p2pdoctor::store
