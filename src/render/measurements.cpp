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
  for (const Measurement& figure : machine.measurements) {
    if (figure.test == test && figure.value && figure.from &&
        (!found || figure.value < found->value))
      found = &figure;
  }
  return found;
}

std::string with_share(const Measurement& figure) {
  return fmt::format(
      "{} GB/s{}", number_text(*figure.value),
      figure.share ? fmt::format(" ({:.0f}% of its link)", *figure.share * 100) : "");
}

// The medians of two tests over the pairs that have both.
std::optional<std::pair<double, double>> paired_medians(const Machine& machine, std::string_view on,
                                                        std::string_view off) {
  std::map<PairId, double> without;
  for (const Measurement& figure : machine.measurements) {
    if (figure.test == off && figure.value > 0 && figure.from && figure.to)
      without[{*figure.from, *figure.to}] = *figure.value;
  }
  std::array<std::vector<double>, 2> values;
  for (const Measurement& figure : machine.measurements) {
    if (figure.test != on || !(figure.value > 0) || !figure.from || !figure.to ||
        !without.contains({*figure.from, *figure.to}))
      continue;
    if (machine.pair(*figure.from, *figure.to) &&
        machine.pair(*figure.from, *figure.to)->claimed.is(false))
      continue;
    values[0].push_back(*figure.value);
    values[1].push_back(without.at({*figure.from, *figure.to}));
  }
  if (values[0].empty()) return std::nullopt;
  for (auto& list : values) std::ranges::sort(list);
  return std::pair(values[0][values[0].size() / 2], values[1][values[1].size() / 2]);
}

}  // namespace

std::optional<double> FigureTable::common_limit() const {
  std::optional<double> limit;
  for (const auto& [row, cells] : rows) {
    for (const auto& [column, figure] : cells) {
      if (!figure->value) continue;
      if (!figure->limit || figure->limit != limit.value_or(*figure->limit)) return std::nullopt;
      limit = figure->limit;
    }
  }
  return limit;
}

std::string FigureTable::caption() const {
  std::optional<double> spread;
  std::vector<std::string> reasons;
  for (const auto& [row, cells] : rows) {
    for (const auto& [column, figure] : cells) {
      spread = std::max(spread, figure->spread);
      add_once(reasons, figure->reason);
    }
  }
  const auto limit = common_limit();
  return fmt::format("{}, {}{}{}{}", test, unit,
                     limit ? "; the link allows " + number_text(*limit) : "",
                     spread ? fmt::format("; spread up to {:.1f}%", *spread * 100) : "",
                     reasons.size() == 1 && !reasons[0].empty() ? "; " + reasons[0] : "");
}

std::string FigureTable::row_label(std::int64_t row) const {
  return swept ? size_text(row) : row < 0 ? "" : std::to_string(row);
}

std::string FigureTable::cell_text(const Measurement& figure) const {
  if (!figure.value) return "null";
  const std::string limit = figure.limit && !common_limit() ? "/" + number_text(*figure.limit) : "";
  return number_text(*figure.value) + limit +
         (figure.share ? fmt::format(" {:.0f}%", *figure.share * 100) : "");
}

double FigureTable::heat(const Measurement& figure) const {
  constexpr double usual_share = 0.8;
  if (!(figure.value > 0)) return 0;
  return std::clamp(figure.share     ? *figure.share / usual_share
                    : unit == "GB/s" ? *figure.value / best
                                     : best / *figure.value,
                    0.0, 1.0);
}

std::vector<FigureTable> figure_tables(const Machine& machine, bool with_brief) {
  std::vector<FigureTable> tables;
  for (const Measurement& figure : machine.measurements) {
    if (!figure.from || (figure.in(Series::brief) && !with_brief)) continue;
    const bool sweep = figure.in(Series::sweep);
    auto table = std::ranges::find(tables, figure.test, &FigureTable::test);
    if (table == tables.end()) {
      const std::string corner = !figure.to ? "GPU"
                                 : sweep    ? fmt::format("{} to", *figure.from)
                                            : "from \\ to";
      table = tables.insert(table, {figure.test, figure.unit, corner});
      table->swept = sweep;
    }
    const int column = figure.to.value_or(*figure.from);
    table->rows[sweep ? figure.bytes.value_or(0) : figure.to ? *figure.from : -1][column] = &figure;
    add_once(table->columns, column);
    std::ranges::sort(table->columns);
    if (figure.value > 0 &&
        (table->best == 0 || (*figure.value > table->best) == (figure.unit == "GB/s")))
      table->best = *figure.value;
  }
  return tables;
}

std::string slowest_links(const Machine& machine) {
  std::vector<std::string> parts;
  const Measurement* pair =
      machine.source == Source::loopback ? nullptr : lowest(machine, benchmark::brief_peer);
  if (pair && pair->to)
    parts.push_back(fmt::format("pair {}->{} at {}", *pair->from, *pair->to, with_share(*pair)));
  if (const Measurement* host = lowest(machine, benchmark::brief_host))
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
