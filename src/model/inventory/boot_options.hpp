#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace p2pdoctor {

// A kernel command line, read as Linux reads it (lib/cmdline.c, kernel/params.c).
class BootOptions {
 public:
  struct Option {
    std::string name;  // with underscores for dashes, which the kernel takes for the same
    std::string value;

    [[nodiscard]] std::string text() const { return value.empty() ? name : name + "=" + value; }
  };

  explicit BootOptions(std::string_view cmdline);

  [[nodiscard]] const std::vector<Option>& all() const { return options_; }
  // What follows a bare "--" is init's, so an option added at the end would be lost.
  [[nodiscard]] bool ends_early() const { return ends_early_; }

  // "pci=noaer" is also found in "pci=realloc,noaer".
  [[nodiscard]] bool has(std::string_view option) const;
  // It is there, and nothing after it says otherwise.
  [[nodiscard]] bool obeys(std::string_view option) const;

  // What the last word on it says. Only x86 knows iommu=pt and iommu=nopt.
  [[nodiscard]] std::optional<bool> passthrough(bool x86 = true) const;
  // The ports of the last pci=disable_acs_redir, which is the only one that counts.
  [[nodiscard]] std::vector<std::string> acs_ports() const;

 private:
  [[nodiscard]] std::vector<std::string_view> items_of(std::string_view name) const;

  std::vector<Option> options_;
  bool ends_early_ = false;
};

constexpr std::string_view acs_option_stem = "pci=disable_acs_redir=";

// Whether it holds only what is safe to put in a printed command.
bool is_plain_option(std::string_view option);

}  // namespace p2pdoctor
