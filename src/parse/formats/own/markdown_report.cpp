// Our Markdown ends in the report itself, packed. What it quotes above that must not count twice.

#include "model/report/json.hpp"
#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_markdown_report(Cursor& cursor, Notes& notes) {
  constexpr int longest_report = 5000;
  Cursor ahead = cursor;
  for (int lines = 0; !contains(ahead.text(), packed_prefix); ++lines) {
    if (lines == longest_report || !ahead.advance() || ahead.text().starts_with("**P2P is") ||
        ahead.text().starts_with("**This machine"))
      return false;
  }
  cursor = ahead;
  notes.add_report(unpack_report(cursor.text()));
  return true;
}

}  // namespace

Format markdown_report() {
  return {
      report_format,
      R"(^\*\*(?:P2P is broken|This machine has a problem|P2P is verified, so look elsewhere|Could not tell)\.\*\*|p2pdoctor-packed-1:[A-Za-z0-9+/])",
      read_markdown_report};
}

}  // namespace p2pdoctor::parse
