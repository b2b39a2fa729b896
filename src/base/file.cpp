#include "base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "base/error.hpp"

namespace p2pdoctor {

Descriptor::~Descriptor() {
  if (valid()) ::close(fd_);
}

Descriptor Descriptor::open(const std::filesystem::path& path, int flags) {
  return Descriptor(::open(path.c_str(), flags | O_CLOEXEC, 0644));
}

bool Descriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

std::optional<std::string> read_file(const std::filesystem::path& path) {
  const Descriptor file = Descriptor::open(path, O_RDONLY);
  if (!file.valid()) return std::nullopt;
  std::string content;
  std::array<char, 16384> block{};
  while (true) {
    const ssize_t got = ::read(file.get(), block.data(), block.size());
    if (got == 0) return content;
    if (got < 0 && errno != EINTR) return std::nullopt;
    if (got > 0) content.append(block.data(), static_cast<std::size_t>(got));
  }
}

void write_file_atomically(const std::filesystem::path& path, std::string_view content) {
  const std::string scratch = path.string() + "." + std::to_string(::getpid()) + ".tmp";
  ::unlink(scratch.c_str());
  const Descriptor file = Descriptor::open(scratch, O_WRONLY | O_CREAT | O_EXCL);
  if (!file.valid() || !file.write_all(content) || ::fsync(file.get()) != 0 ||
      std::rename(scratch.c_str(), path.c_str()) != 0) {
    const std::string why = last_system_error();
    ::unlink(scratch.c_str());
    throw InputError("cannot write " + path.string() + ": " + why);
  }
  ::fsync(Descriptor::open(path.has_parent_path() ? path.parent_path() : ".", O_RDONLY).get());
}

std::optional<std::int64_t> changed_at(const std::filesystem::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return status.st_ctim.tv_sec * 1'000'000 + status.st_ctim.tv_nsec / 1000;
}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace p2pdoctor
