#include "model/inventory/boot_options.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace p2pdoctor {
namespace {

std::vector<std::string_view> words_outside_quotes(std::string_view line) {
  std::vector<std::string_view> words;
  bool quoted = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= line.size(); ++at) {
    if (at < line.size() && line[at] == '"') quoted = !quoted;
    if (at < line.size() && (quoted || !std::isspace(static_cast<unsigned char>(line[at]))))
      continue;
    if (at > start) words.push_back(line.substr(start, at - start));
    start = at + 1;
  }
  return words;
}

std::string_view unquoted(std::string_view text) {
  if (!text.starts_with('"')) return text;
  text.remove_prefix(1);
  return text.ends_with('"') ? text.substr(0, text.size() - 1) : text;
}

BootOptions::Option option_from(std::string_view word) {
  word = unquoted(word);
  const std::size_t equals = std::min(word.find('='), word.size());
  std::string name(word.substr(0, equals));
  std::ranges::replace(name, '-', '_');
  return {name, std::string(unquoted(word.substr(std::min(equals + 1, word.size()))))};
}

// As kstrtobool does.
std::optional<bool> truth_of(std::string_view value) {
  const std::string word = lower(value);
  if (word.starts_with("on") || word.find_first_of("1yt") == 0) return true;
  if (word.starts_with("of") || word.find_first_of("0nf") == 0) return false;
  return std::nullopt;
}

}  // namespace

BootOptions::BootOptions(std::string_view cmdline) {
  for (const std::string_view word : words_outside_quotes(cmdline)) {
    ends_early_ = word == "--";
    if (ends_early_) break;
    options_.push_back(option_from(word));
  }
}

std::vector<std::string_view> BootOptions::items_of(std::string_view name) const {
  std::vector<std::string_view> items;
  for (const Option& option : options_) {
    if (option.name != name) continue;
    for (const std::string_view item : split(option.value, ",")) items.push_back(item);
  }
  return items;
}

bool BootOptions::has(std::string_view option) const {
  const Option wanted = option_from(option);
  return wanted.value.empty()
             ? std::ranges::find(options_, wanted.name, &Option::name) != options_.end()
             : p2pdoctor::has(items_of(wanted.name), wanted.value);
}

bool BootOptions::obeys(std::string_view option) const {
  const BootOptions alone(option);
  const Option wanted = option_from(option);
  if (const auto mode = alone.passthrough()) return passthrough(wanted.name == "iommu") == mode;
  if (option.starts_with(acs_option_stem)) {
    const auto named = acs_ports();
    const auto ports = alone.acs_ports();
    return !ports.empty() && std::ranges::all_of(ports, [&](const std::string& port) {
      return p2pdoctor::has(named, port);
    });
  }
  // These lists add up. Of any other option, the last value counts.
  if (wanted.value.empty() || wanted.name == "pci" || wanted.name == "iommu" ||
      wanted.name == "amd_iommu")
    return has(option);
  std::vector<std::string_view> items = items_of(wanted.name);
  if (wanted.name == "intel_iommu")
    std::erase_if(items, [](std::string_view item) { return item != "on" && item != "off"; });
  return !items.empty() && items.back() == wanted.value;
}

std::optional<bool> BootOptions::passthrough(bool x86) const {
  std::optional<bool> mode;
  for (const Option& option : options_) {
    if (option.name == "iommu.passthrough" && truth_of(option.value)) mode = truth_of(option.value);
    if (option.name != "iommu" || !x86) continue;
    for (const std::string_view item : split(option.value, ",")) {
      if (item.starts_with("pt") || item.starts_with("nopt")) mode = item.starts_with("pt");
    }
  }
  return mode;
}

std::vector<std::string> BootOptions::acs_ports() const {
  const std::string_view key = acs_option_stem.substr(acs_option_stem.find('=') + 1);
  std::vector<std::string> ports;
  for (const std::string_view item : items_of("pci")) {
    if (!item.starts_with(key)) continue;
    ports.clear();
    // A line from GRUB's settings still has the backslash before each semicolon.
    for (const std::string_view port : split(item.substr(key.size()), ";\\")) {
      if (port.find_first_not_of("0123456789abcdefABCDEFpix:./") != std::string_view::npos) break;
      ports.push_back(lower(port));
    }
  }
  return ports;
}

bool is_plain_option(std::string_view option) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) || contains("_=:.;,/-", {&c, 1});
  };
  return !option.empty() && option.front() != '-' && std::ranges::all_of(option, is_plain);
}

}  // namespace p2pdoctor
