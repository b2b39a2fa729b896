#pragma once

// A report from parsed JSON, whichever library parsed it.

#include "base/json_fields.hpp"
#include "model/report/report.hpp"

namespace p2pdoctor {

// These throw InputError.
void expect_report(int schema, bool has_gpus);
void finish_reading(Report& report);

template <class AnyJson>
Report decoded_report(const AnyJson& json) {
  const auto schema = json.find("schema");
  expect_report(schema == json.end() ? 0 : decoded<int>(*schema), json.contains("gpus"));
  auto report = decoded<Report>(json);
  finish_reading(report);
  return report;
}

}  // namespace p2pdoctor
