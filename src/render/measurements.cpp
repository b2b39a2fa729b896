#include "render/measurements.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace p2pdoctor::render {
namespace {

std::string number_text(double value) {
  return fmt::format("{:.{}f}", value, value >= 100 ? 0 : value >= 10 ? 1 : 2);
}

const Measurement* lowest(const Machine& machine, std::string_view test) {
  const Measurement* found = nullptr;
  for (const Measurement& measurement : machine.measurements) {
    if (measurement.test == test && measurement.value && measurement.from &&
        (!found || measurement.value < found->value))
      found = &measurement;
  }
  return found;
}

std::string with_share(const Measurement& measurement) {
  return fmt::format(
      "{} GB/s{}", number_text(*measurement.value),
      measurement.share ? fmt::format(" ({:.0f}% of its link)", *measurement.share * 100) : "");
}

// The medians of two tests over the pairs that have both.
std::optional<std::pair<double, double>> paired_medians(const Machine& machine, std::string_view on,
                                                        std::string_view off) {
  std::map<PairId, double> without;
  for (const Measurement& measurement : machine.measurements) {
    if (measurement.test == off && measurement.value > 0 && measurement.from && measurement.to)
      without[{*measurement.from, *measurement.to}] = *measurement.value;
  }
  std::array<std::vector<double>, 2> values;
  for (const Measurement& measurement : machine.measurements) {
    if (measurement.test != on || !(measurement.value > 0) || !measurement.from ||
        !measurement.to || !without.contains({*measurement.from, *measurement.to}))
      continue;
    if (machine.pair(*measurement.from, *measurement.to) &&
        machine.pair(*measurement.from, *measurement.to)->claimed.is(false))
      continue;
    values[0].push_back(*measurement.value);
    values[1].push_back(without.at({*measurement.from, *measurement.to}));
  }
  if (values[0].empty()) return std::nullopt;
  for (auto& list : values) std::ranges::sort(list);
  return std::pair(values[0][values[0].size() / 2], values[1][values[1].size() / 2]);
}

}  // namespace

std::optional<double> MeasurementTable::common_limit() const {
  std::optional<double> limit;
  for (const auto& [row, cells] : rows) {
    for (const auto& [column, measurement] : cells) {
      if (!measurement->value) continue;
      if (!measurement->limit || measurement->limit != limit.value_or(*measurement->limit))
        return std::nullopt;
      limit = measurement->limit;
    }
  }
  return limit;
}

std::string MeasurementTable::caption() const {
  std::optional<double> spread;
  std::vector<std::string> reasons;
  for (const auto& [row, cells] : rows) {
    for (const auto& [column, measurement] : cells) {
      spread = std::max(spread, measurement->spread);
      add_once(reasons, measurement->reason);
    }
  }
  const auto limit = common_limit();
  return fmt::format("{}, {}{}{}{}", test, unit,
                     limit ? "; the link allows " + number_text(*limit) : "",
                     spread ? fmt::format("; spread up to {:.1f}%", *spread * 100) : "",
                     reasons.size() == 1 && !reasons[0].empty() ? "; " + reasons[0] : "");
}

std::string MeasurementTable::row_label(std::int64_t row) const {
  return swept ? size_text(row) : row < 0 ? "" : std::to_string(row);
}

std::string MeasurementTable::cell_text(const Measurement& measurement) const {
  if (!measurement.value) return "null";
  const std::string limit =
      measurement.limit && !common_limit() ? "/" + number_text(*measurement.limit) : "";
  return number_text(*measurement.value) + limit +
         (measurement.share ? fmt::format(" {:.0f}%", *measurement.share * 100) : "");
}

double MeasurementTable::heat(const Measurement& measurement) const {
  constexpr double usual_share = 0.8;
  if (!(measurement.value > 0)) return 0;
  return std::clamp(measurement.share ? *measurement.share / usual_share
                    : unit == "GB/s"  ? *measurement.value / best
                                      : best / *measurement.value,
                    0.0, 1.0);
}

std::vector<MeasurementTable> measurement_tables(const Machine& machine, bool with_quick) {
  std::vector<MeasurementTable> tables;
  for (const Measurement& measurement : machine.measurements) {
    if (!measurement.from || (measurement.in(Series::quick) && !with_quick)) continue;
    const bool sweep = measurement.in(Series::sweep);
    auto table = std::ranges::find(tables, measurement.test, &MeasurementTable::test);
    if (table == tables.end()) {
      const std::string corner = !measurement.to ? "GPU"
                                 : sweep         ? fmt::format("{} to", *measurement.from)
                                                 : "from \\ to";
      table = tables.insert(table, {measurement.test, measurement.unit, corner});
      table->swept = sweep;
    }
    const int column = measurement.to.value_or(*measurement.from);
    table->rows[sweep            ? measurement.bytes.value_or(0)
                : measurement.to ? *measurement.from
                                 : -1][column] = &measurement;
    add_once(table->columns, column);
    std::ranges::sort(table->columns);
    if (measurement.value > 0 &&
        (table->best == 0 || (*measurement.value > table->best) == (measurement.unit == "GB/s")))
      table->best = *measurement.value;
  }
  return tables;
}

std::string slowest_links(const Machine& machine) {
  std::vector<std::string> parts;
  const Measurement* pair =
      machine.source == Source::loopback ? nullptr : lowest(machine, benchmark::quick_peer);
  if (pair && pair->to)
    parts.push_back(fmt::format("pair {}->{} at {}", *pair->from, *pair->to, with_share(*pair)));
  if (const Measurement* host = lowest(machine, benchmark::quick_host))
    parts.push_back(fmt::format("host link GPU {} at {}", *host->from, with_share(*host)));
  return parts.empty() ? "" : "Slowest " + join(parts, "; slowest ") + ".";
}

std::string p2p_gain(const Machine& machine) {
  const auto bandwidth = paired_medians(machine, benchmark::peer_write, benchmark::staged_copy);
  const Measurement* staged = lowest(machine, benchmark::staged_copy);
  if (machine.source == Source::loopback)
    return bandwidth
               ? "In loopback no link is crossed, so P2P on and off say nothing about this machine."
               : "";
  const bool on_measured = lowest(machine, benchmark::peer_write) ||
                           std::ranges::any_of(machine.pairs, &Pair::data_checked);
  if (!bandwidth)
    return staged && !on_measured ? fmt::format(
                                        "No pair has working P2P, so it gains nothing here: copies "
                                        "through the host reach {} GB/s or more.",
                                        number_text(*staged->value))
                                  : "";
  std::string sentence = fmt::format(
      "On the median pair, P2P gives {:.1f} times the bandwidth of a copy through the host ({} "
      "against {} GB/s)",
      bandwidth->first / bandwidth->second, number_text(bandwidth->first),
      number_text(bandwidth->second));
  if (const auto latency =
          paired_medians(machine, benchmark::peer_latency, benchmark::staged_latency)) {
    sentence += fmt::format(", and a small copy takes {} us instead of {}",
                            number_text(latency->first), number_text(latency->second));
  }
  return sentence + ".";
}

}  // namespace p2pdoctor::render
