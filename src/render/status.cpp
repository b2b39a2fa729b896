#include "render/formats.hpp"

#include <fmt/format.h>

#include <cctype>

#include "base/text.hpp"
#include "base/time.hpp"
#include "render/sections.hpp"
#include "render/summary.hpp"

namespace p2pdoctor::render {

std::string status_as_text(const Report& report, bool colour) {
  const Machine& machine = report.machine;
  Terminal out(colour);
  out.paragraph("", headline(report), tone_of(report.verdict()));
  for (const std::string& shortfall : report.shortfalls) out.paragraph("", shortfall, Tone::bad);
  if (const auto checked = seconds_of(machine.time)) {
    out.paragraph("",
                  fmt::format("Last checked {} ago, at {}: {}",
                              duration_text(std::max(seconds_now() - *checked, 0.0)), machine.time,
                              system_line(machine)),
                  Tone::faint);
  }
  out.gap();
  for (const std::string& line : row_lines(report, {SubjectKind::gpu})) out.paragraph("  ", line);
  for (const std::string& description : pair_lines(report)) out.paragraph("  ", description);
  for (const std::string& description : nic_lines(report)) out.paragraph("  ", description);
  if (!machine.nics.empty()) {
    out.paragraph("  ",
                  fmt::format("{}: {} of {} active.", nic_title(machine),
                              std::ranges::count_if(machine.nics, &Nic::active),
                              count_of(machine.nics.size(), "port")),
                  Tone::faint);
  }
  for (const std::string& line : past_faults(report)) out.paragraph("  ", line, Tone::faint);
  write_findings(out, report);
  return out.text().substr(0, out.text().find_last_not_of('\n') + 1) + "\n";
}

std::string as_line(const Summary& condition) {
  std::vector<std::string> parts;
  if (condition.confidence) {
    parts.push_back(fmt::format("{} ({})", condition.cause, name_of(*condition.confidence)));
  } else if (condition.verdict() == Verdict::problem && condition.state != State::problem) {
    parts.emplace_back("cause not found");
  }
  if (!condition.detail.empty()) parts.push_back(condition.detail);
  std::string line = fmt::format("{}: {}", name_of(condition.state), join(parts, "; "));
  // NHC passes the line to eval, between single quotes.
  std::erase_if(line, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) == 0 && !contains(" .,:;()->/=_", {&c, 1});
  });
  constexpr std::size_t room = 79;
  if (line.size() > room) line = line.substr(0, line.rfind(' ', room - 3)) + "...";
  return line + "\n";
}

}  // namespace p2pdoctor::render
