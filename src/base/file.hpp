#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace p2pdoctor {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  // Opens with close-on-exec, so that no worker or user's program inherits it.
  static Descriptor open(const std::filesystem::path& path, int flags);

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] bool valid() const { return fd_ >= 0; }
  [[nodiscard]] bool write_all(std::string_view bytes) const;

 private:
  int fd_ = -1;
};

// Reads to the end, since sysfs misstates sizes.
std::optional<std::string> read_file(const std::filesystem::path& path);

// Replaces the file in one step that survives a power cut. Throws InputError.
void write_file_atomically(const std::filesystem::path& path, std::string_view content);

// When the file was last written or renamed, in microseconds since 1970.
std::optional<std::int64_t> changed_at(const std::filesystem::path& path);

std::string last_system_error();

}  // namespace p2pdoctor
