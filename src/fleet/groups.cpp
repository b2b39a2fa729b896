#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "fleet/peers.hpp"

namespace p2pdoctor::fleet {
namespace {

// Where the driver is dead, a GPU has no name, but other nodes say what its PCI id is called.
std::map<std::string, std::string> models_by_id(const std::vector<Node>& nodes) {
  std::map<std::string, std::string> models;
  for (const Node& node : nodes) {
    if (!node.models.empty() && !node.device_ids.empty() && !node.summary.condition.partial)
      models.try_emplace(node.device_ids, node.models);
  }
  return models;
}

// Seven GPUs among many nodes of eight are one lost. Four among eights are another kind of node.
bool lacks_gpus_of(const Peers& few, const Peers& many) {
  return few.gpus < many.gpus && few.gpus * 2 > many.gpus && few.nodes.size() < many.nodes.size();
}

}  // namespace

std::vector<Peers> group_by_hardware(std::vector<Node>& nodes) {
  const auto known_models = models_by_id(nodes);
  std::map<std::string, std::map<int, std::vector<Node*>, std::greater<>>> families;
  for (Node& node : nodes) {
    std::string family = node.models;
    if (const auto named = known_models.find(node.device_ids);
        (family.empty() || node.summary.condition.partial) && named != known_models.end())
      family = named->second;
    if (family.empty()) family = node.device_ids.empty() ? "GPU" : node.device_ids;
    if (!node.platform.empty()) family += " (" + node.platform + ")";
    families[family][node.gpus].push_back(&node);
  }

  std::vector<Peers> groups;
  for (auto& [family, by_count] : families) {
    const auto first = static_cast<std::ptrdiff_t>(groups.size());
    for (auto& [count, members] : by_count) {
      Peers group{fmt::format("{} x {}", count, family), count, std::move(members)};
      const auto whole = std::find_if(groups.begin() + first, groups.end(), [&](const Peers& many) {
        return lacks_gpus_of(group, many);
      });
      if (whole == groups.end()) {
        groups.push_back(std::move(group));
      } else {
        whole->nodes.insert(whole->nodes.end(), group.nodes.begin(), group.nodes.end());
      }
    }
  }
  std::ranges::stable_sort(groups, std::greater{},
                           [](const Peers& group) { return group.nodes.size(); });
  return groups;
}

}  // namespace p2pdoctor::fleet
