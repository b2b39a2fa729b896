#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "pci/config_space.hpp"
#include "render/formats.hpp"
#include "render/sections.hpp"
#include "render/summary.hpp"
#include "render/topology.hpp"

namespace p2pdoctor::render {
namespace {

constexpr double column = 84;
constexpr double storey = 50;

struct Node {
  std::string label{};
  const PciDevice* device = nullptr;
  const Gpu* gpu = nullptr;
  const Nic* nic = nullptr;
  std::vector<Node> children{};
};

Node node_of(const Branch& branch) {
  Node node{branch.device ? "" : branch.label.substr(0, branch.label.find(',')).substr(5),
            branch.device, branch.gpu, branch.nic};
  if (branch.device && !branch.gpu && branch.device->port_type == PortType::upstream_port)
    node.label = "switch";
  for (const Branch& child : branch.children) node.children.push_back(node_of(child));
  return node;
}

Node& child_named(Node& parent, const std::string& label) {
  const auto found = std::ranges::find(parent.children, label, &Node::label);
  return found != parent.children.end() ? *found : parent.children.emplace_back(Node{label});
}

std::vector<int> gpus_below(const Node& node) {
  std::vector<int> gpus = node.gpu ? std::vector{node.gpu->index} : std::vector<int>{};
  for (const Node& child : node.children)
    std::ranges::copy(gpus_below(child), std::back_inserter(gpus));
  return gpus;
}

std::vector<std::string> nics_below(const Node& node) {
  std::vector<std::string> nics;
  if (node.nic) nics.push_back(node.nic->name);
  for (const Node& child : node.children)
    std::ranges::move(nics_below(child), std::back_inserter(nics));
  return nics;
}

// From the PCI tree where it is known, and else from the pairs' path classes.
Node tree_of(const Machine& machine) {
  Node top{"machine"};
  for (const Branch& root : topology_of(machine)) {
    const auto node = root.label.find("NUMA");
    child_named(top, node == std::string::npos ? "CPU" : root.label.substr(node))
        .children.push_back(node_of(root));
  }
  const std::vector<int> placed = gpus_below(top);
  for (const Gpu& gpu : machine.gpus) {
    if (has(placed, gpu.index)) continue;
    const auto first_within = [&](PathClass farthest) {
      for (const Pair& pair : machine.pairs) {
        if (pair.from == gpu.index && pair.path.known() && *pair.path <= farthest)
          return std::optional(std::min(pair.to, gpu.index));
      }
      return std::optional<int>();
    };
    Node* parent = &child_named(
        top, first_within(PathClass::sys)
                 ? fmt::format("CPU of {}", first_within(PathClass::node).value_or(gpu.index))
                 : "place unknown");
    if (const auto mate = first_within(PathClass::pxb))
      parent = &child_named(*parent, fmt::format("switch of {}", *mate));
    parent->children.push_back({.gpu = &gpu});
  }
  const std::vector<std::string> in_tree = nics_below(top);
  for (const Nic& nic : machine.nics) {
    if (machine.nic(nic.name) == &nic && !has(in_tree, nic.name))
      child_named(top, "place unknown").children.push_back({.nic = &nic});
  }
  return top;
}

int depth_of(const Node& node) {
  int deepest = 0;
  for (const Node& child : node.children) deepest = std::max(deepest, depth_of(child) + 1);
  return deepest;
}

class Drawing {
 public:
  explicit Drawing(const Report& report) : machine_(report.machine) {
    for (const Finding& finding : report.findings) {
      if (finding.severity == Severity::error)
        guilty_.insert(guilty_.end(), finding.devices.begin(), finding.devices.end());
    }
    const Node top = tree_of(machine_);
    floor_ = depth_of(top) * storey + 20;
    draw(top, 20);
    draw_nvlinks();
    draw_nic_paths();
  }

  [[nodiscard]] std::string svg() const {
    const double width = std::max(next_x_ - column / 2, 2 * column);
    return fmt::format(
        R"(<svg viewBox="0 0 {0} {1}" width="{0}" height="{1}" role="img" aria-label="How the GPUs are connected">{2}{3}</svg>)",
        width,
        floor_ + (has_nvlink_      ? 135
                  : nic_x_.empty() ? 60
                                   : 100),
        lines_, shapes_);
  }

 private:
  double draw(const Node& node, double y) {
    if (node.gpu) return draw_gpu(*node.gpu);
    if (node.nic) return draw_nic(*node.nic);
    std::vector<double> xs;
    xs.reserve(node.children.size());
    for (const Node& child : node.children) xs.push_back(draw(child, y + storey));
    const double x = xs.empty() ? column : (xs.front() + xs.back()) / 2;
    for (std::size_t i = 0; i < xs.size(); ++i) draw_link(node.children[i], x, y, xs[i]);
    const std::string title =
        node.device
            ? fmt::format("<title>{} {}</title>", node.device->bus_id.text(), role_of(*node.device))
            : "";
    if (node.device && has(guilty_, node.device->bus_id)) {
      shapes_ += fmt::format(
          R"(<g class="guilty">{}<path d="M{} {}l13 13-13 13-13-13z"/><text x="{}" y="{}">!</text><text class="tag" x="{}" y="{}">{}</text></g>)",
          title, x, y - 13, x, y + 5, x + 14, y + 17, node.device->bus_id.text().substr(5));
    } else if (node.label.empty()) {
      shapes_ += fmt::format(R"(<circle class="{}" cx="{}" cy="{}" r="6">{}</circle>)",
                             pci::redirects(*node.device) ? "redirects" : "port", x, y, title);
    } else {
      const double half = 3.0 * static_cast<double>(node.label.size()) + 4;
      shapes_ += fmt::format(
          R"(<g class="box">{}<rect x="{}" y="{}" width="{}" height="24" rx="5"/><text x="{}" y="{}">{}</text></g>)",
          title, x - half, y - 12, 2 * half, x, y + 4, node.label);
    }
    return x;
  }

  double draw_gpu(const Gpu& gpu) {
    const double x = gpu_x_[gpu.index] = std::exchange(next_x_, next_x_ + column);
    std::string link = link_text(machine_, gpu);
    if (link.starts_with("up to ")) link.replace(0, 6, "&#8804;");
    const char* state = gpu.verdict == GpuVerdict::faulty ? "faulty" : gpu.in_scope ? "" : "hidden";
    shapes_ += fmt::format(
        R"(<g class="gpu {0}"><title>{1}</title><rect x="{2}" y="{3}" width="76" height="56" rx="5"/><text class="name" x="{4}" y="{5}">GPU {6}</text>)"
        R"(<text x="{4}" y="{7}">{8}</text><text x="{4}" y="{9}">{10}</text></g>)",
        state, escape_html(gpu_name(gpu)), x - 38, floor_ - 10, x, floor_ + 8, gpu.index,
        floor_ + 23,
        *state       ? state
        : gpu.bus_id ? gpu.bus_id->text().substr(5)
                     : "",
        floor_ + 38, link);
    return x;
  }

  double draw_nic(const Nic& nic) {
    constexpr std::size_t room = 12;
    const double x = nic_x_[nic.name] = std::exchange(next_x_, next_x_ + column);
    // The worst verdict of its paths; one that is untested outweighs those that are verified.
    const auto rank = [](const NicPath& path) {
      return std::tuple(path.faulty(), path.left_untested(), path.verdict);
    };
    const NicPath* worst = nullptr;
    for (const NicPath& path : machine_.nic_paths) {
      if (path.nic == nic.name && (!worst || rank(path) > rank(*worst))) worst = &path;
    }
    const char* state = worst && worst->faulty() ? "faulty" : nic.inactive() ? "hidden" : "";
    shapes_ += fmt::format(
        R"(<g class="gpu nic {0}"><title>{1}</title><rect x="{2}" y="{3}" width="76" height="56" rx="16"/><text class="name" x="{4}" y="{5}">{6}</text>)"
        R"(<text x="{4}" y="{7}">{8}</text><text x="{4}" y="{9}">{10}</text></g>)",
        state, escape_html(nic.name), x - 38, floor_ - 10, x, floor_ + 8,
        escape_html(nic.name.substr(0, room)), floor_ + 23, port_text(nic), floor_ + 38,
        worst ? name_of(worst->verdict) : "");
    return x;
  }

  // A paste may show every GPU with every NIC, and then only the near ones are drawn.
  void draw_nic_paths() {
    for (const NicPath& path : machine_.nic_paths) {
      if (machine_.source == Source::text && !path.under_switch()) continue;
      if (!gpu_x_.contains(path.gpu) || !nic_x_.contains(path.nic)) continue;
      const double to = nic_x_.at(path.nic);
      const double from = gpu_x_.at(path.gpu) + (to > gpu_x_.at(path.gpu) ? 20 : -20);
      const double bottom = floor_ + 46;
      lines_ += fmt::format(
          R"(<path class="rdma {}" d="M{} {}Q{} {} {} {}"><title>{}: {}</title></path>)",
          path.faulty() ? "bad" : name_of(path.verdict), from, bottom, (from + to) / 2,
          bottom + std::min(25 + std::abs(to - from) / 6, 75.0), to, bottom,
          escape_html(path.label()), name_of(path.verdict));
    }
  }

  void draw_link(const Node& child, double x, double y, double child_x) {
    const std::vector<int> below = gpus_below(child);
    const std::vector<std::string> nics = nics_below(child);
    const auto of_pair = [&](const Pair& pair) {
      return pair.faulty() && pair.on_pcie() && has(below, pair.from) != has(below, pair.to);
    };
    const auto of_nic = [&](const NicPath& path) {
      return path.faulty() && has(below, path.gpu) != has(nics, path.nic);
    };
    const bool faulty = std::ranges::any_of(machine_.pairs, of_pair) ||
                        std::ranges::any_of(machine_.nic_paths, of_nic);
    lines_ += fmt::format(R"(<path class="link g{}{}" d="M{} {}L{} {}V{}"/>)",
                          fmt::join(below, " g"), faulty ? " bad" : "", x, y, child_x,
                          y + storey * 0.6, child.gpu || child.nic ? floor_ : y + storey);
  }

  void draw_nvlinks() {
    const double bottom = floor_ + 46;
    std::vector<double> on_switch;
    for (const auto& [index, x] : gpu_x_) {
      if (machine_.gpu(index).nvlinks.to_switch.value_or(0) == 0) continue;
      const bool faulty = std::ranges::any_of(machine_.pairs, [at = index](const Pair& pair) {
        return pair.faulty() && (pair.from == at || pair.to == at);
      });
      lines_ += fmt::format(R"(<path class="nvlink s{}{}" d="M{} {}v45"/>)", index,
                            faulty ? " bad" : "", x, bottom);
      on_switch.push_back(x);
    }
    has_nvlink_ = !on_switch.empty();
    if (has_nvlink_) {
      const auto [left, right] = std::ranges::minmax(on_switch);
      shapes_ += fmt::format(
          R"(<g class="box"><rect x="{}" y="{}" width="{}" height="24" rx="5"/><text x="{}" y="{}">NVSwitch</text></g>)",
          left - 34, bottom + 45, right - left + 68, (left + right) / 2, bottom + 61);
      return;
    }
    for (const Pair& pair : machine_.pairs) {
      if (pair.on_pcie() || (pair.from > pair.to && !pair.faulty())) continue;
      const double from = gpu_x_.at(pair.from);
      const double to = gpu_x_.at(pair.to);
      lines_ += fmt::format(R"(<path class="nvlink n{} n{}{}" d="M{} {}Q{} {} {} {}"/>)", pair.from,
                            pair.to, pair.faulty() ? " bad" : "", from, bottom, (from + to) / 2,
                            bottom + std::min(30 + std::abs(to - from) / 4, 160.0), to, bottom);
      has_nvlink_ = true;
    }
  }

  const Machine& machine_;
  std::vector<BusId> guilty_;
  std::map<int, double> gpu_x_;
  std::map<std::string, double> nic_x_;
  double next_x_ = column / 2 + 4;
  double floor_ = 0;
  bool has_nvlink_ = false;
  std::string lines_;
  std::string shapes_;
};

}  // namespace

std::string machine_as_svg(const Report& report) { return Drawing(report).svg(); }

}  // namespace p2pdoctor::render
