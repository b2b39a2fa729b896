#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/report/report.hpp"

namespace p2pdoctor::render {

enum class Tone { plain, bold, good, caution, bad, faint };

Tone tone_of(Verdict verdict);
Tone tone_of(PairVerdict verdict);
Tone tone_of(GpuVerdict verdict);
Tone tone_of(Severity severity);

struct Cell {
  std::string text;
  Tone tone = Tone::plain;
};
using Row = std::vector<Cell>;

// Builds text for a terminal. Whatever it is given is stripped of control characters.
class Terminal {
 public:
  explicit Terminal(bool colour) : colour_(colour) {}

  void line(std::string_view text, Tone tone = Tone::plain);
  // Wraps at spaces. Later lines are indented as deep as the lead is long.
  void paragraph(const std::string& lead, std::string_view text, Tone tone = Tone::plain);
  void table(const std::vector<Row>& rows, bool right_aligned = false);
  void gap();  // one empty line, however often it is asked for

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] std::string paint(std::string_view text, Tone tone) const;

  bool colour_;
  std::string text_;
};

}  // namespace p2pdoctor::render
