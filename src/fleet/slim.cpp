#include "fleet/slim.hpp"

#include <algorithm>
#include <array>

#include "model/json.hpp"
#include "model/text.hpp"

namespace p2pdoctor::fleet {
namespace {

constexpr auto unread_keys = std::to_array<std::string_view>({"sources",
                                                              "tested_at",
                                                              "path",
                                                              "transport",
                                                              "atomics_claimed",
                                                              "nvml_read",
                                                              "nvml_write",
                                                              "samples",
                                                              "spread",
                                                              "limit",
                                                              "share",
                                                              "bars",
                                                              "gids",
                                                              "aer_correctable",
                                                              "aer_uncorrectable",
                                                              "relaxed_ordering",
                                                              "iommu_group",
                                                              "numa_node",
                                                              "secondary_bus",
                                                              "fixes",
                                                              "history",
                                                              "against"});

std::size_t after_spaces(std::string_view json, std::size_t at) {
  while (at < json.size() && json[at] == ' ') ++at;
  return at;
}

std::size_t after_string(std::string_view json, std::size_t quote) {
  std::size_t at = quote + 1;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2U : 1U;
  return std::min(at + 1, json.size());
}

std::size_t after_value(std::string_view json, std::size_t at) {
  const std::string_view rest = json.substr(at);
  if (rest.starts_with('"')) return after_string(json, at);
  if (rest.starts_with('{') || rest.starts_with('['))
    return at + std::min(JsonDepth().scan(rest), rest.size());
  while (at < json.size() && json[at] != ',' && json[at] != '}' && json[at] != '"') ++at;
  return at;
}

// Probes that passed or were skipped change no node's state. Any other word might.
bool none_failed(std::string_view probes) {
  constexpr std::string_view key = "\"result\":";
  for (std::size_t at = 0; (at = probes.find(key, at)) != std::string_view::npos;) {
    at = after_spaces(probes, at + key.size());
    const std::string_view word = probes.substr(at);
    if (!word.starts_with("\"pass\"") && !word.starts_with("\"skipped\"")) return false;
  }
  return true;
}

}  // namespace

std::string slimmed(std::string_view json) {
  std::string kept;
  std::size_t copied = 0;
  for (std::size_t at = 0; (at = json.find('"', at)) != std::string_view::npos;) {
    const std::size_t start = std::exchange(at, after_string(json, at));
    if (!json.substr(at).starts_with(':')) continue;
    const std::string_view key = json.substr(start + 1, at - start - 2);
    const std::size_t value = after_spaces(json, at + 1);
    if (key != "probes" && !has(unread_keys, key) && !json.substr(value).starts_with("null"))
      continue;
    const std::size_t end = after_value(json, value);
    if (key == "probes" && !none_failed(json.substr(value, end - value))) continue;

    // A member goes with the comma after it or, if it is the last, with the one before.
    kept += json.substr(copied, start - copied);
    copied = at = after_spaces(json, end);
    if (json.substr(at).starts_with(',')) {
      copied = ++at;
    } else if (const auto last = kept.find_last_not_of(' ');
               last != std::string::npos && kept[last] == ',') {
      kept.resize(last);
    }
  }
  return kept += json.substr(copied);
}

}  // namespace p2pdoctor::fleet
