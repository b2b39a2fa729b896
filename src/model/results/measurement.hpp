#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fact.hpp"
#include "model/results/benchmarks.hpp"

namespace p2pdoctor {

// For a host test `from` is the GPU and `to` is null. Wrong data leaves `value` null.
struct Measurement {
  std::string test{};
  std::optional<int> from{};
  std::optional<int> to{};
  std::optional<double> value{};
  std::string unit = "GB/s";
  std::optional<std::int64_t> bytes{};
  std::optional<int> samples{};
  std::optional<double> spread{};  // of the samples, as a share of the value
  // What the narrowest link on the path allows. Between hosts: the least that would not be slow.
  std::optional<double> limit{};
  std::optional<double> share{};  // value / limit
  std::string reason{};
  std::optional<Evidence> evidence{};
  std::optional<double> through_host{};  // what the same pair reached with P2P off
  std::optional<double> required{};      // by --min-bandwidth or --baseline
  std::optional<double> baseline{};      // what the baseline has
  std::optional<double> alone{};         // under stress: what it reached with nothing else moving
  std::optional<int> sharers{};          // and how many flows shared its most crowded link

  [[nodiscard]] const Benchmark* benchmark() const { return nearest_benchmark(test); }
  [[nodiscard]] bool in(Series series) const {
    return benchmark() && benchmark()->series == series;
  }
  [[nodiscard]] bool is_bandwidth() const { return unit == "GB/s"; }

  void fields(auto& field) {
    field("test", test);
    field("from", from);
    field("to", to);
    field("value", value);
    field("unit", unit);
    field("bytes", bytes);
    field("samples", samples);
    field("spread", spread);
    field("limit", limit);
    field("share", share);
    field.if_present("reason", reason);
    field.if_present("evidence", evidence);
    field.if_present("through_host", through_host);
    field.if_present("required", required);
    field.if_present("baseline", baseline);
    field.if_present("alone", alone);
    field.if_present("sharers", sharers);
  }
};

}  // namespace p2pdoctor
