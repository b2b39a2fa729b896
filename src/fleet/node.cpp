#include "fleet/node.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "diagnose/compare/requirements.hpp"
#include "judge/summary.hpp"

namespace p2pdoctor::fleet {
namespace {

std::string joined_once_each(const std::set<std::string>& words) {
  return join({words.begin(), words.end()}, " + ");
}

void describe_hardware(const Machine& machine, Node& node) {
  std::set<std::string> names;
  std::set<std::string> ids;
  for (const Gpu& gpu : machine.gpus) {
    if (gpu.uuid.known()) node.cards.push_back(std::hash<std::string>()(*gpu.uuid));
    if (gpu.name.known()) names.insert(*gpu.name);
    if (const PciDevice* device = machine.device(gpu.bus_id); device && device->device)
      ids.insert(fmt::format("10de:{:04x}", *device->device));
  }
  node.gpus = static_cast<int>(machine.gpus.size());
  node.models = joined_once_each(names);
  node.device_ids = joined_once_each(ids);
  std::vector<std::string> platform;
  for (const auto* part : {&machine.system.board, &machine.system.cpu_model}) {
    if (part->known()) platform.push_back(**part);
  }
  node.platform = join(platform, ", ");
}

}  // namespace

std::string FigureKind::label() const {
  if (!nic.empty()) return NicPath{from, nic}.label();
  return to < 0 ? fmt::format("GPU {}", from) : fmt::format("{}->{}", from, to);
}

Node node_of(Report& report) {
  const Machine& machine = report.machine;
  Node node;
  node.summary.host = machine.host;
  node.summary.time = machine.time;
  node.summary.condition = judge::summary_as_saved(report);
  describe_hardware(machine, node);
  node.traits = traits_of(machine);
  return node;
}

std::vector<std::pair<FigureKind, Node::Figure>> figures_of(const Machine& machine) {
  constexpr std::int64_t least_bytes = 1 << 20;  // smaller copies measure mostly latency
  std::vector<std::pair<FigureKind, Node::Figure>> figures;
  const auto bounded = [](double rate) { return static_cast<float>(std::clamp(rate, 0.0, 1e9)); };
  for (const Measurement& figure : machine.measurements) {
    const std::int64_t bytes = figure.bytes.value_or(least_bytes);
    if (!figure.is_bandwidth() || !figure.value || !figure.from || bytes < least_bytes) continue;
    const Pair* pair = figure.to && figure.limit ? machine.pair(*figure.from, *figure.to) : nullptr;
    const bool over_nvlink = pair && !pair->on_pcie() && diagnose::is_p2p_rate(figure);
    figures.emplace_back(
        FigureKind{figure.test, *figure.from, figure.to.value_or(-1), bytes},
        Node::Figure{0, bounded(*figure.value), bounded(figure.limit.value_or(0)), over_nvlink});
  }
  for (const NicPath& path : machine.nic_paths) {
    for (const Measurement& figure : path.measurements) {
      if (!figure.is_bandwidth() || !figure.value) continue;
      figures.emplace_back(
          FigureKind{figure.test, path.gpu, -1, figure.bytes.value_or(0), path.nic},
          Node::Figure{0, bounded(*figure.value)});
    }
  }
  return figures;
}

}  // namespace p2pdoctor::fleet
