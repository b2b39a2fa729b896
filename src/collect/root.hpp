#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/fact.hpp"

namespace p2pdoctor::collect {

// The system's files, under P2PDOCTOR_ROOT if that is set. Paths are given as on a real machine.
class Root {
 public:
  explicit Root(std::filesystem::path base) : base_(std::move(base)) {}
  static Root from_environment();

  [[nodiscard]] std::filesystem::path locate(const std::string& path) const;
  [[nodiscard]] bool exists(const std::string& path) const;
  [[nodiscard]] std::optional<std::string> bytes(const std::string& path) const;
  // The content without the white space around it; empty if unreadable.
  [[nodiscard]] std::string text(const std::string& path) const;
  [[nodiscard]] std::vector<std::string> list(const std::string& folder) const;
  // The last part of a symbolic link's target; empty if there is no such link.
  [[nodiscard]] std::string link_name(const std::string& path) const;

  void read_into(Fact<std::string>& fact, const std::string& path) const;

 private:
  std::filesystem::path base_;
};

}  // namespace p2pdoctor::collect
