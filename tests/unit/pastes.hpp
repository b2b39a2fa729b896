#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "base/file.hpp"
#include "judge/report.hpp"
#include "parse/input.hpp"
#include "parse/reader.hpp"
#include "redact/redact.hpp"

namespace p2pdoctor {

inline const std::map<std::string, std::string>& pastes() {
  static const auto all = [] {
    std::map<std::string, std::string> texts;
    for (const auto& file : std::filesystem::directory_iterator(PASTES))
      texts[file.path().stem()] = read_file(file.path()).value();
    return texts;
  }();
  return all;
}

inline Report explained(std::string_view bytes) {
  parse::Reader reader;
  reader.read_text(parse::plain_text(std::string(bytes)), "paste");
  Report report = reader.finish();
  redact::remove_secrets(report);
  judge::conclude(report);
  return report;
}

inline std::vector<std::string> causes_of(const Report& report) {
  std::vector<std::string> causes;
  causes.reserve(report.findings.size());
  for (const Finding& finding : report.findings) causes.push_back(finding.cause);
  return causes;
}

}  // namespace p2pdoctor
