#include "diagnose/siblings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "diagnose/links.hpp"
#include "diagnose/speed.hpp"

namespace p2pdoctor::diagnose {
namespace {

using Siblings = std::vector<const Gpu*>;
using Lead = Laggard::Lead;

constexpr double sibling_bar = 0.7;

template <class T>
T lower_median(std::vector<T> values) {
  std::ranges::sort(values);
  return values.at((values.size() - 1) / 2);
}

bool over_nvlink(const Machine& machine, const Measurement& measurement) {
  const Pair* pair =
      measurement.to ? machine.pair(measurement.from.value(), *measurement.to) : nullptr;
  return pair && !pair->on_pcie();
}

// Each GPU's best measurement, for each test, size and transport. One bad pair makes neither end
// lag.
auto best_measurements(const Machine& machine) {
  using Kind = std::tuple<std::string_view, std::optional<std::int64_t>, bool>;
  std::map<Kind, std::map<int, const Measurement*>> best;
  for (const Measurement& measurement : machine.measurements) {
    if (!measurement.from || !is_plain_copy(measurement)) continue;
    auto& of_gpu = best[{measurement.test, measurement.bytes, over_nvlink(machine, measurement)}];
    for (const int index : {*measurement.from, measurement.to.value_or(*measurement.from)}) {
      const Measurement*& ours = of_gpu[index];
      if (!ours || measurement.value > ours->value) ours = &measurement;
    }
  }
  return best;
}

// Every other GPU is on another socket than this one, and some of them share theirs.
bool is_alone_on_socket(const Machine& machine, const Gpu& gpu) {
  bool others_are_near = false;
  for (const Pair& pair : machine.pairs) {
    const bool ours = pair.from == gpu.index || pair.to == gpu.index;
    if (ours && !pair.path.is(PathClass::sys)) return false;
    others_are_near |= !ours && pair.path.known() && !pair.path.is(PathClass::sys);
  }
  return others_are_near;
}

void gather_clues(const Machine& machine, const Siblings& siblings, Laggard& laggard) {
  const Gpu& gpu = *laggard.gpu;
  const auto note = [&](Lead lead, const Evidence& source, std::string text) {
    if (laggard.lead == Lead::none) laggard.lead = lead;
    laggard.clues.push_back({source.source, source.line, std::move(text)});
  };
  const auto compare = [&](Lead lead, const char* what, const auto& fact_of) {
    std::vector<int> theirs;
    for (const Gpu* sibling : siblings) {
      if (const Fact<int> fact = fact_of(*sibling); fact.known()) theirs.push_back(*fact);
    }
    const Fact<int> ours = fact_of(gpu);
    constexpr double clearly_less = 0.95;
    if (!ours.known() || theirs.empty() || *ours >= clearly_less * lower_median(theirs)) return;
    note(lead, ours.evidence(),
         fmt::format("{}: {}, and its siblings {}", what, *ours, lower_median(theirs)));
  };
  if (over_nvlink(machine, *laggard.measurement)) {
    compare(Lead::nvlink, "active NVLinks", [](const Gpu& each) { return each.nvlinks.active; });
  } else {
    const auto own = [&](const Gpu& each) { return hops_above(machine, each).front(); };
    const auto up = [&](const Gpu& each) { return narrowest_uplink(machine, each); };
    compare(Lead::link, "lanes", [&](const Gpu& each) { return own(each).width; });
    compare(Lead::link, "PCIe generation", [&](const Gpu& each) { return own(each).generation; });
    compare(Lead::link, "uplink's lanes", [&](const Gpu& each) { return up(each).width; });
    compare(Lead::link, "uplink's generation",
            [&](const Gpu& each) { return up(each).generation; });
  }
  for (const Throttle throttle : gpu.throttles) {
    const auto shares_it = [&](const Gpu* sibling) { return has(sibling->throttles, throttle); };
    if (throttle != Throttle::power_cap && !std::ranges::all_of(siblings, shares_it))
      note(Lead::throttling, {"NVML"}, fmt::format("it throttles: {}", name_of(throttle)));
  }
  compare(Lead::throttling, "MHz under load", [](const Gpu& each) { return each.sm_clock_mhz; });
  if (over_nvlink(machine, *laggard.measurement)) {
    if (laggard.lead == Lead::none) laggard.lead = Lead::nvlink;
  } else if (laggard.measurement->to && is_alone_on_socket(machine, gpu)) {
    note(Lead::socket, {"PCI tree"}, "all its peers are on another CPU socket");
  }
}

}  // namespace

Evidence Laggard::rates() const {
  return {measurement->test,
          {},
          fmt::format("GPU {} reaches {:.3g} GB/s, and its siblings {:.3g}", gpu->index,
                      measurement->value.value(), usual)};
}

std::vector<Laggard> laggards_of(const Machine& machine) {
  if (machine.source != Source::live) return {};
  std::map<int, std::pair<Laggard, Siblings>> worst;
  const auto share = [](const Laggard& each) {
    return each.measurement->value.value() / each.usual;
  };
  for (const auto& [kind, best] : best_measurements(machine)) {
    for (const auto& [index, measurement] : best) {
      const Gpu& gpu = machine.gpu(index);
      Siblings siblings;
      std::vector<double> theirs;
      for (const auto& [other, rate] : best) {
        if (other == index || !gpu.name.known() || !machine.gpu(other).name.is(*gpu.name)) continue;
        siblings.push_back(&machine.gpu(other));
        theirs.push_back(rate->value.value());
      }
      if (theirs.empty()) continue;
      const Laggard found{&gpu, measurement, lower_median(theirs)};
      const Measurement* proper = proper_measurement_for(*measurement, machine.measurements);
      const double bar = sibling_bar * found.usual;
      if (found.usual <= 0 || measurement->value >= bar || (proper && proper->value >= bar))
        continue;
      if (!worst.contains(index) || share(found) < share(worst.at(index).first))
        worst[index] = {found, siblings};
    }
  }
  std::vector<Laggard> laggards;
  for (auto& [index, entry] : worst) {
    gather_clues(machine, entry.second, entry.first);
    laggards.push_back(std::move(entry.first));
  }
  return laggards;
}

}  // namespace p2pdoctor::diagnose
