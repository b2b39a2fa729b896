#include <fmt/format.h>

#include "base/text.hpp"
#include "render/formats.hpp"
#include "render/summary.hpp"

namespace p2pdoctor::render {

std::string change_line(const Change& change) {
  return fmt::format("{}{}: {} -> {}", change.subject,
                     change.where.empty() ? "" : " (" + short_list(change.where) + ")",
                     change.before, change.after);
}

std::string changes_as_text(const Report& report, bool colour) {
  Terminal out(colour);
  if (report.changes.empty()) out.line("Nothing that both sides show has changed.", Tone::bold);
  for (const bool explaining : {true, false}) {
    bool first = true;
    for (const Change& change : report.changes) {
      if (change.explains != explaining) continue;
      if (std::exchange(first, false))
        out.line(explaining                        ? "Changes that can explain the different result"
                 : report.changes.front().explains ? "Results, and other changes"
                                                   : "Changes",
                 Tone::bold);
      out.paragraph("  ", change_line(change), explaining ? Tone::caution : Tone::plain);
    }
    out.gap();
  }
  for (const std::string& remark : report.remarks) out.paragraph("", remark);
  out.gap();
  out.paragraph("Now: ", headline(report));
  return out.text();
}

}  // namespace p2pdoctor::render
