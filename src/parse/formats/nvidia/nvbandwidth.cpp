#include "parse/format.hpp"
#include "parse/nvbandwidth_names.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_nvbandwidth(Cursor& cursor, Notes& notes) {
  static const Pattern running(R"(^Running (\w{1,80})\.)");
  const Line line = cursor.line();
  std::string test;
  if (contains(line.text, "nvbandwidth Version")) {
    notes.begin_test("nvbandwidth");
  } else if (contains(line.text, "Invalid value when checking the pattern") ||
             contains(line.text, "h_errorFlag")) {
    notes.test_failed(Symptom::corrupt, line);
  } else if (running.find(line.text, test)) {
    notes.at.brink.reset();
    if (contains(cursor.next_text(), "(row") || contains(cursor.next_text(), "(column)")) {
      cursor.advance();
      read_matrix(cursor, [&](int row, int column, std::string_view cell, const Line& at) {
        note_nvbandwidth_cell(test, row, column, cell, at, notes);
      });
    } else if (test.starts_with("device_to_device") && !cursor.next_text().starts_with("Waiv")) {
      notes.at.brink = line.evidence();
    }
  } else {
    const bool names_a_gpu = contains(line.text, "NVIDIA ") || contains(line.text, "Tesla ") ||
                             notes.run().tests.contains("nvbandwidth");
    return names_a_gpu && note_nvbandwidth_device(line.text, line, notes);
  }
  return true;
}

}  // namespace

Format nvbandwidth() {
  return {
      "nvbandwidth",
      R"(nvbandwidth Version|Invalid value when checking the pattern|h_errorFlag|^Running (?:host|device|all|one)_\w+\.|^Device \d+: [A-Za-z])",
      read_nvbandwidth};
}

}  // namespace p2pdoctor::parse
