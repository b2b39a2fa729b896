// The tables of `dcgmi health` and `dcgmi diag`. Their messages wrap, so only short pieces are
// sought.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_dcgm_message(const Line& line, Notes& notes) {
  static const Pattern link_down(R"((?i)NvLink link \d+ is (?:currently )?down)");
  static const Pattern memory(
      R"((?i)volatile double-bit|double-bit ECC|uncontained (?:error|ECC)|row.remap\w* fail|uncorrectable memory error)");
  static const Pattern replays(R"((?i)PCIe? replays?)");
  static const Pattern narrow(R"((?i)running at PCI link width)");
  static const Pattern wrong_data(R"((?i)unsuccessfully wrote data|P2P copy test failed)");
  if (link_down.find(line.text)) {
    notes.job.sign(MatchKind::dcgm_link_down, line);
  } else if (memory.find(line.text)) {
    notes.job.sign(MatchKind::dcgm_memory, line);
  } else if (replays.find(line.text)) {
    notes.job.sign(MatchKind::dcgm_replays, line);
  } else if (narrow.find(line.text)) {
    notes.event(EventKind::link_narrow, line);
  } else if (wrong_data.find(line.text)) {
    notes.test_failed(Symptom::corrupt, line);
  } else {
    return false;
  }
  return true;
}

bool read_dcgm(Cursor& cursor, Notes& notes) {
  static const Pattern bad_health(R"(Overall Health[ |:]+(?:Failure|Warning))");
  static const Pattern failed_test(R"(^\|[^|]*\| +(?:GPU ?\d+: )?Fail\b)");
  const Line& line = cursor.line();
  if (contains(line.text, "Overall Health") || contains(line.text, "| Diagnostic") ||
      contains(line.text, "Health Monitor Report"))
    notes.at.in_dcgm_table = true;
  if (contains(line.text, "NvLink Link Status")) notes.at.in_dcgm_table = true;
  // In that table, each GPU has a row of letters: U for up, D for down.
  if (line.text.find_first_not_of("UDX_ ") == std::string_view::npos) {
    if (notes.at.in_dcgm_table) notes.job.sign(MatchKind::dcgm_link_down, line);
    return notes.at.in_dcgm_table;
  }
  if (bad_health.find(line.text)) {
    notes.job.sign(MatchKind::inconclusive, line);
  } else if (failed_test.find(line.text)) {
    notes.at.in_dcgm_table = true;
    notes.job.fail(line);
  }
  // Its messages are also quoted alone, by the monitors that are built on it.
  const bool is_dcgms = (notes.at.in_dcgm_table && line.text.starts_with('|')) ||
                        contains(line.text, "DCGM_FR_") || contains(line.text, "'s NvLink link");
  if (is_dcgms) read_dcgm_message(line, notes);
  return is_dcgms;
}

}  // namespace

Format dcgm() {
  return {
      "DCGM",
      R"(Overall Health|NvLink Link Status|^(?:[UX_] )*D(?: [UDX_])+$|^\| Diagnostic +\||Health Monitor Report|^\|[^|]*\| +(?:GPU ?\d+: )?Fail\b|NvLink link \d|DCGM_FR_|)"
      R"(^\|[^|]*\|.*(?:[Dd]ouble-bit|ncontained|emap|ncorrectable|eplay|link width|wrote data|P2P copy))",
      read_dcgm};
}

}  // namespace p2pdoctor::parse
