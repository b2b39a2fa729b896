#include "model/report/json.hpp"

#include <zlib.h>

#include <cmath>
#include <memory>

#include "base/error.hpp"

namespace p2pdoctor {
namespace {

constexpr std::string_view base64_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// Regroups a stream of values of one width in bits into values of another.
std::string regroup(std::string_view values, int from_bits, int to_bits) {
  std::string result;
  unsigned pending = 0;
  int count = 0;
  for (const char value : values) {
    pending = pending << from_bits | static_cast<unsigned char>(value);
    for (count += from_bits; count >= to_bits;)
      result += static_cast<char>(pending >> (count -= to_bits) & ((1U << to_bits) - 1));
  }
  if (count > 0) result += static_cast<char>(pending << (to_bits - count) & ((1U << to_bits) - 1));
  return result;
}

}  // namespace

Report for_packing(Report report) {
  report.findings.clear();
  report.changes.clear();
  report.summary = {.state = report.summary.state, .rows = report.summary.rows};
  std::erase_if(report.summary.rows, [](const SummaryRow& row) { return row.test.empty(); });
  for (Measurement& measurement : report.machine.measurements) {
    measurement.limit = measurement.share = measurement.spread = std::nullopt;
    if (measurement.value) measurement.value = std::round(*measurement.value * 100) / 100;
  }
  return report;
}

std::string pack_report(const Report& report) {
  const std::string json = report_to_json(report, JsonStyle::one_line);
  uLongf size = ::compressBound(json.size());
  std::string bytes(size, '\0');
  ::compress2(reinterpret_cast<Bytef*>(bytes.data()), &size,
              reinterpret_cast<const Bytef*>(json.data()), json.size(), Z_BEST_COMPRESSION);
  std::string line(packed_prefix);
  for (const char digit : regroup({bytes.data(), size}, 8, 6))
    line += base64_digits[static_cast<std::size_t>(digit)];
  return line;
}

Report unpack_report(std::string_view line) {
  line.remove_prefix(line.find(packed_prefix) + packed_prefix.size());
  std::string digits;
  for (const char c : line.substr(0, line.find_first_not_of(base64_digits)))
    digits += static_cast<char>(base64_digits.find(c));
  const std::string bytes = regroup(digits, 6, 8);
  uLongf size = 32 << 20;
  const std::unique_ptr<char[]> json(new char[size]);  // untouched pages cost nothing
  if (::uncompress(reinterpret_cast<Bytef*>(json.get()), &size,
                   reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != Z_OK) {
    throw InputError(
        "the packed report is damaged, cut short, or above 32 MiB; it must stay on one line");
  }
  return report_from_json({json.get(), size});
}

}  // namespace p2pdoctor
