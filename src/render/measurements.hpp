#pragma once

// Measurements arranged for showing, in any format.

#include <map>
#include <string>
#include <vector>

#include "model/report/report.hpp"

namespace p2pdoctor::render {

// One test's measurements. Columns are GPUs; rows are the GPU that starts the access, or a size in
// a sweep.
struct MeasurementTable {
  std::string test;
  std::string unit;
  std::string corner;
  std::map<std::int64_t, std::map<int, const Measurement*>> rows{};
  std::vector<int> columns{};
  double best = 0;
  bool swept = false;

  [[nodiscard]] std::string caption() const;
  [[nodiscard]] std::string row_label(std::int64_t row) const;
  [[nodiscard]] std::string cell_text(const Measurement& measurement) const;
  // From 0, dismal, to 1, as good as can be expected.
  [[nodiscard]] double heat(const Measurement& measurement) const;

 private:
  [[nodiscard]] std::optional<double> common_limit() const;
};

// The quick measurements of a check make one line, and tables only if asked for.
std::vector<MeasurementTable> measurement_tables(const Machine& machine, bool with_quick = false);
std::string slowest_links(const Machine& machine);

// What P2P gains on this machine; empty if it was not measured with and without.
std::string p2p_gain(const Machine& machine);

}  // namespace p2pdoctor::render
