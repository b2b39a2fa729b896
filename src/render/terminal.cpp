#include "render/terminal.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace p2pdoctor::render {

Tone tone_of(Verdict verdict) {
  return verdict == Verdict::ok        ? Tone::good
         : verdict == Verdict::problem ? Tone::bad
                                       : Tone::caution;
}

Tone tone_of(PairVerdict verdict) {
  if (verdict == PairVerdict::verified) return Tone::good;
  if (verdict == PairVerdict::unavailable) return Tone::faint;
  return verdict == PairVerdict::untested ? Tone::caution : Tone::bad;
}

Tone tone_of(GpuVerdict verdict) {
  return verdict == GpuVerdict::ok       ? Tone::good
         : verdict == GpuVerdict::faulty ? Tone::bad
                                         : Tone::faint;
}

Tone tone_of(Severity severity) {
  return severity == Severity::error     ? Tone::bad
         : severity == Severity::warning ? Tone::caution
                                         : Tone::bold;
}

std::string Terminal::paint(std::string_view text, Tone tone) const {
  constexpr std::array codes{"", "1", "32", "33", "1;31", "2"};
  if (!colour_ || tone == Tone::plain) return printable(text);
  return fmt::format("\033[{}m{}\033[0m", codes.at(static_cast<std::size_t>(tone)),
                     printable(text));
}

void Terminal::line(std::string_view text, Tone tone) { text_ += paint(text, tone) + "\n"; }

void Terminal::paragraph(const std::string& lead, std::string_view text, Tone tone) {
  constexpr std::size_t width = 100;
  std::string current = lead;
  for (const auto word : split(text)) {
    if (current.size() > lead.size() && current.size() + 1 + word.size() > width) {
      line(current, tone);
      current.assign(lead.size(), ' ');
    }
    if (current.size() > lead.size()) current += ' ';
    current += word;
  }
  line(current, tone);
}

void Terminal::table(const std::vector<Row>& rows, bool right_aligned) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].text.size());
  }
  for (const Row& row : rows) {
    std::string built;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].text.size(), ' ');
      const std::string cell = row[i].text.empty() ? "" : paint(row[i].text, row[i].tone);
      built +=
          fmt::format("  {}{}", right_aligned ? padding : cell, right_aligned ? cell : padding);
    }
    text_ += built.substr(0, built.find_last_not_of(' ') + 1) + "\n";
  }
}

void Terminal::gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

}  // namespace p2pdoctor::render
