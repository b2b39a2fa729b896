#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "model/inventory/machine.hpp"
#include "model/report/report.hpp"

namespace p2pdoctor {

constexpr int max_json_depth = 64;

enum class JsonStyle { indented, one_line };
std::string report_to_json(const Report& report, JsonStyle style = JsonStyle::indented);

// These throw InputError with the field at fault. Unknown keys are ignored.
nlohmann::json parse_object(std::string_view text);
Report report_from(const nlohmann::json& json);
Report report_from_json(std::string_view text);

// Finds where a JSON object ends, in text that comes piece by piece.
class JsonDepth {
 public:
  // The length of this piece that belongs to the object, or npos if it goes on. Refuses nesting
  // past max_json_depth.
  std::size_t scan(std::string_view text);
  [[nodiscard]] bool in_string() const { return quoted_; }

 private:
  int depth_ = 0;
  bool quoted_ = false;
  bool escaped_ = false;
};

// A report as one line of base64, small enough for a forum post and proof against its reformatting.
constexpr std::string_view packed_prefix = "p2pdoctor-packed-1:";

// Without what explain works out again, and without digits that measure nothing.
Report for_packing(Report report);

std::string pack_report(const Report& report);
Report unpack_report(std::string_view line);  // throws InputError

// Release 0.1.0 wrote its reasons only as text. This gives them their codes, once, on reading.
void add_missing_codes(Machine& machine);

}  // namespace p2pdoctor
