#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "base/time.hpp"
#include "render/formats.hpp"

namespace p2pdoctor::render {
namespace {

class Exposition {
 public:
  using Labels = std::initializer_list<std::pair<const char*, std::string_view>>;

  void begin(std::string_view name, std::string_view help) {
    name_ = fmt::format("p2pdoctor_{}", name);
    heading_ = fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
  }

  // A series that is repeated would make the collector reject the file, so only the first is kept.
  void add(Labels labels, double value) {
    std::vector<std::string> parts;
    for (const auto& [label, text] : labels)
      parts.push_back(fmt::format("{}=\"{}\"", label, escaped(text)));
    const std::string series = name_ + (parts.empty() ? "" : "{" + join(parts, ",") + "}");
    if (written_.insert(series).second)
      text_ += fmt::format("{}{} {}\n", std::exchange(heading_, ""), series, value);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  static std::string escaped(std::string_view text) {
    std::string result;
    for (const char c : printable(text)) {
      if (c == '\\' || c == '"') result += '\\';
      result += c;
    }
    return result;
  }

  std::string text_;
  std::string name_;
  std::string heading_;
  std::set<std::string> written_;
};

void expose_node(Exposition& out, const Report& report) {
  const Summary& condition = report.summary;
  out.begin("verdict", "1 for the node's verdict, and 0 for the other two.");
  for (const Verdict verdict : {Verdict::ok, Verdict::problem, Verdict::unknown})
    out.add({{"verdict", name_of(verdict)}}, verdict == report.verdict() ? 1 : 0);
  out.begin("condition", "Always 1. The worst that is known of the node, and its cause.");
  out.add({{"state", name_of(condition.state)},
           {"cause", condition.cause},
           {"confidence", condition.confidence ? name_of(*condition.confidence) : ""}},
          1);
  out.begin("stale", "1 if no verdict is stored, or passes in it have expired.");
  out.add({}, report.stale.empty() ? 0 : 1);
  out.begin("finding", "Always 1. A cause, risk or limit that the last check found.");
  for (const Finding& finding : report.findings) {
    out.add({{"cause", finding.cause},
             {"severity", name_of(finding.severity)},
             {"confidence", name_of(finding.confidence)}},
            1);
  }
  out.begin("check_timestamp_seconds", "When the last check began.");
  if (const auto checked = seconds_of(report.machine.time)) out.add({}, *checked);
  out.begin("status_timestamp_seconds", "When these metrics were written.");
  out.add({}, std::floor(seconds_now()));
}

void expose_gpus_and_pairs(Exposition& out, const Machine& machine) {
  out.begin("gpu", "Always 1. A GPU, numbered in PCI order, with its verdict.");
  for (const Gpu& gpu : machine.gpus) {
    out.add({{"gpu", std::to_string(gpu.index)},
             {"bus_id", gpu.bus_id ? gpu.bus_id->text() : ""},
             {"uuid", gpu.uuid.value_or("")},
             {"name", gpu.name.value_or("")},
             {"verdict", name_of(gpu.verdict)}},
            1);
  }
  out.begin("pairs", "How many directed pairs of GPUs have this verdict.");
  for (const std::string_view verdict : enum_names(PairVerdict{})) {
    const auto has_it = [&](const Pair& pair) { return name_of(pair.verdict) == verdict; };
    out.add({{"verdict", verdict}},
            static_cast<double>(std::ranges::count_if(machine.pairs, has_it)));
  }
  out.begin("pair", "Always 1. A directed pair of GPUs, with its verdict.");
  for (const Pair& pair : machine.pairs) {
    out.add({{"from", std::to_string(pair.from)},
             {"to", std::to_string(pair.to)},
             {"transport", name_of(pair.transport)},
             {"verdict", name_of(pair.verdict)}},
            1);
  }
}

void expose_bandwidth(Exposition& out, const Machine& machine) {
  out.begin("bandwidth_bytes_per_second", "What the last check or benchmark measured.");
  for (const Measurement& measurement : machine.measurements) {
    if (!measurement.is_bandwidth() || !measurement.value || !measurement.from ||
        measurement.in(Series::sweep))
      continue;
    out.add({{"test", measurement.test},
             {"from", std::to_string(*measurement.from)},
             {"to", measurement.to ? std::to_string(*measurement.to) : "host"}},
            std::round(*measurement.value * 1e9));
  }
}

void expose_nics(Exposition& out, const Machine& machine) {
  const auto port = [](const Nic& nic) { return std::to_string(nic.port.value_or(1)); };
  out.begin("nic", "Always 1. A port of an RDMA NIC, with its state.");
  for (const Nic& nic : machine.nics) {
    out.add({{"nic", nic.name},
             {"port", port(nic)},
             {"bus_id", nic.bus_id ? nic.bus_id->text() : ""},
             {"link_layer", nic.link_layer.value_or("")},
             {"firmware", nic.firmware},
             {"state", nic.state.known() ? name_of(*nic.state) : ""}},
            1);
  }
  out.begin("nic_rate_bytes_per_second", "The rate of a port's link.");
  for (const Nic& nic : machine.nics) {
    if (nic.rate.known()) out.add({{"nic", nic.name}, {"port", port(nic)}}, *nic.rate * 1e9 / 8);
  }
  out.begin("nic_errors", "An error counter of a port, as the last check read it.");
  for (const Nic& nic : machine.nics) {
    for (const NicCounter& counter : nic.counters)
      out.add({{"nic", nic.name}, {"port", port(nic)}, {"counter", counter.name}},
              static_cast<double>(counter.count));
  }
  out.begin("peermem", "1 if a peer-memory module is loaded. Only where there is a NIC.");
  if (machine.system.peermem.known()) out.add({}, *machine.system.peermem ? 1 : 0);
}

void expose_nic_paths(Exposition& out, const Machine& machine) {
  if (machine.nics.empty()) return;
  out.begin("nic_paths", "How many paths between a GPU and a NIC have this verdict.");
  for (const std::string_view verdict : enum_names(PairVerdict{})) {
    const auto has_it = [&](const NicPath& path) { return name_of(path.verdict) == verdict; };
    out.add({{"verdict", verdict}},
            static_cast<double>(std::ranges::count_if(machine.nic_paths, has_it)));
  }
  out.begin("nic_path", "Always 1. A path between a GPU and a NIC, with its verdict.");
  for (const NicPath& path : machine.nic_paths) {
    out.add(
        {{"gpu", std::to_string(path.gpu)}, {"nic", path.nic}, {"verdict", name_of(path.verdict)}},
        1);
  }
  out.begin("nic_bandwidth_bytes_per_second", "What was last measured on a path, by loopback.");
  for (const NicPath& path : machine.nic_paths) {
    for (const Measurement& measurement : path.measurements) {
      if (!measurement.is_bandwidth() || !measurement.value) continue;
      out.add({{"test", measurement.test}, {"gpu", std::to_string(path.gpu)}, {"nic", path.nic}},
              std::round(*measurement.value * 1e9));
    }
  }
}

}  // namespace

std::string as_metrics(const Report& report) {
  Exposition out;
  expose_node(out, report);
  expose_gpus_and_pairs(out, report.machine);
  expose_bandwidth(out, report.machine);
  expose_nics(out, report.machine);
  expose_nic_paths(out, report.machine);
  return out.text();
}

}  // namespace p2pdoctor::render
