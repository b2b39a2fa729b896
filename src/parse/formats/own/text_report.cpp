// Our own report as a terminal shows it. It holds less than the JSON or the Markdown does.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_verdicts(Cursor& cursor, Notes& notes) {
  const std::vector<int> columns = column_numbers(cursor.text().substr(cursor.text().find("to")));
  return read_rows(cursor, columns, [&](int from, int to, std::string_view word, const Line& line) {
    if (!notes.at.in_loopback_report) notes.own_verdict(from, to, word, line);
  });
}

bool read_text_report(Cursor& cursor, Notes& notes) {
  static const Pattern gpu_row(R"(^GPU (\d+) +(.+?) +)" + bus_id_group);
  static const Pattern driver(R"(driver (\d{3}\.[\d.]*\d))");
  const Line& line = cursor.line();
  int number = 0;
  std::string name;
  std::string id;
  if (line.text.starts_with("Loopback")) {
    notes.at.in_loopback_report = true;  // it verifies no pair
  } else if (line.text.starts_with("from ")) {
    return read_verdicts(cursor, notes);
  } else if (gpu_row.find(line.text, number, name, id)) {
    notes.gpu(Numbering::smi, number).bus_id = BusId::parse(id);
    offer_name(notes.gpu(Numbering::smi, number), name, line.evidence());
  } else if (line.text.ends_with("ACS redirects")) {
    notes.event(EventKind::acs_redirect, line);
  } else if (line.text.ends_with("IOMMU translates")) {
    notes.facts().system.iommu_default.set("DMA", line.evidence());
  } else if (driver.find(line.text, name)) {
    notes.driver_version(name, line);
    if (contains(line.text, "in a virtual machine"))
      notes.facts().system.guest.set(true, line.evidence());
  }
  return true;
}

}  // namespace

Format text_report() {
  return {
      "p2pdoctor text",
      R"(^Loopback on one GPU|^from \\ to +\d|^GPU \d+ +[A-Za-z].* [0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d(?:$| +(?:ok|faulty|untested))|)"
      R"(switch port, ACS redirects$|, IOMMU translates$|, driver \d{3}\.[\d.]+(?: \(\w+\))?, CUDA )",
      read_text_report};
}

}  // namespace p2pdoctor::parse
