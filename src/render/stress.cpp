#include "render/sections.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace p2pdoctor::render {
namespace {

constexpr double plot_width = 200;
constexpr double plot_height = 56;

double highest_in(const std::vector<Curve>& curves) {
  double highest = 0;
  for (const Curve& curve : curves) {
    for (const auto& value : curve.values) highest = std::max(highest, value.value_or(0));
  }
  return highest;
}

// All plots of one kind have the same scale, from zero, so that the odd one stands out.
std::string plot(const Curve& curve, double top, const std::string& title, const char* unit) {
  std::string points;
  double lowest = top;
  double highest = 0;
  for (std::size_t step = 0; step < curve.values.size(); ++step) {
    const std::optional<double>& value = curve.values[step];
    if (!value) continue;
    lowest = std::min(lowest, *value);
    highest = std::max(highest, *value);
    // Each point is given twice, so that a lone one shows as a dot.
    points += fmt::format(
        "{0:.1f},{1:.1f} {0:.1f},{1:.1f} ",
        plot_width * (static_cast<double>(step) + 0.5) / static_cast<double>(curve.values.size()),
        plot_height - 3 - (top > 0 ? *value / top : 0) * (plot_height - 6));
  }
  if (points.empty()) return {};
  return fmt::format(
      R"(<figure class="plot"><figcaption>{0} <small>{1:.4g} to {2:.4g} {3}</small></figcaption>)"
      R"(<svg role="img" aria-label="{0} over time" width="{4}" height="{5}"><polyline points="{6}"/></svg></figure>)",
      title, lowest, highest, unit, plot_width, plot_height, points);
}

}  // namespace

std::string stress_line(const Machine& machine) {
  if (!machine.stress) return {};
  const Stress& run = *machine.stress;
  std::vector<std::string> counters;
  for (const ErrorRate& rate : machine.error_rates)
    add_once(counters, std::string(name_of(rate.counter)));
  const bool climbed = std::ranges::any_of(machine.error_rates, &ErrorRate::warns);
  return fmt::format("Under load for {:.{}f} s{}: {} moved and checked. {}", run.seconds,
                     run.seconds < 10 ? 1 : 0,
                     run.complete ? "" : fmt::format(" of {:g}, and NOT finished", run.planned),
                     size_text(run.bytes),
                     counters.empty() ? "No error counter was judged."
                     : climbed        ? "Error counters climbed."
                                      : "These stayed normal: " + join(counters, ", ") + ".");
}

std::string stress_plots(const Machine& machine) {
  if (!machine.stress) return {};
  const Stress& run = *machine.stress;
  std::string html =
      fmt::format("<h2>Under load <small>(each plot spans {:.0f} s)</small></h2><p>{}</p>",
                  run.planned, stress_line(machine));
  for (const Gpu& gpu : machine.gpus) {
    std::string plots;
    const auto add = [&](const std::vector<Curve>& curves, const char* what, const char* unit) {
      const double top = highest_in(curves);
      for (const Curve& curve : curves) {
        if (curve.from != gpu.index) continue;
        plots += plot(curve, top,
                      curve.to ? fmt::format("{}-&gt;{}", curve.from, *curve.to)
                               : fmt::format("GPU {} {}", curve.from, what),
                      unit);
      }
    };
    add(run.speeds, "from the host", "GB/s");
    add(run.errors, "errors", "in a step");
    add(run.temperatures, "heat", "C");
    add(run.clocks, "clock", "MHz");
    html += fmt::format(R"(<div class="plots">{}</div>)", plots);
  }
  return html;
}

}  // namespace p2pdoctor::render
