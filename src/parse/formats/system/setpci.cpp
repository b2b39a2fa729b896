#include "parse/format.hpp"
#include "parse/lspci_names.hpp"

namespace p2pdoctor::parse {
namespace {

// setpci prints bare words, so only the command above says that they are ACS control words.
// On PLX switches that register is at f2a.
bool read_setpci(Cursor& cursor, Notes& notes) {
  static const Pattern reads_acs(R"((?i)setpci.*(?:f2a|ECAP_ACS\+(?:0x)?0?6)\.w(?:[^=]|$))");
  static const Pattern one_device("-s ?" + bus_id_group);
  static const Pattern verbose(bus_id_group + R"( .*(?:ecap 000d|@f2a).*= ([0-9a-f]{4})$)");
  std::string id;
  std::string word(cursor.text());
  if (!verbose.find(cursor.text(), id, word)) {
    if (word.size() != 4 || !reads_acs.find(notes.at.command)) return false;
    one_device.find(notes.at.command, id);
  }
  note_acs_control(static_cast<int>(to_integer(word, 16).value_or(0)), BusId::parse(id),
                   cursor.line(), notes);
  return true;
}

}  // namespace

Format setpci() {
  return {"setpci", R"(^00[0-7][0-9a-f]$|@[0-9a-f]+ = [0-9a-f]{4}$)", read_setpci};
}

}  // namespace p2pdoctor::parse
