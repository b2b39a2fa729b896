#pragma once

// A report from parsed JSON, whichever library parsed it.

#include "model/json_fields.hpp"
#include "model/report.hpp"

namespace p2pdoctor {

// These throw InputError.
void expect_report(int schema, bool has_gpus);
void finish_reading(Report& report, const std::vector<std::string>& unknown_words);

template <class AnyJson>
Report decoded_report(const AnyJson& json) {
  const auto schema = json.find("schema");
  expect_report(schema == json.end() ? 0 : decoded<int>(*schema), json.contains("gpus"));
  std::vector<std::string> unknown;
  auto report = decoded<Report>(json, &unknown);
  finish_reading(report, unknown);
  return report;
}

}  // namespace p2pdoctor
