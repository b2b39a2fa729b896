#include <charconv>

#include "parse/format.hpp"
#include "pci/config_space.hpp"

namespace p2pdoctor::parse {
namespace {

// Adds a row if it is the next one.
bool add_hex_row(std::string_view row, std::string& bytes) {
  const auto words = split(row, ": ");
  if (words.size() != 17 || to_integer(words[0], 16) != static_cast<std::int64_t>(bytes.size()))
    return false;
  for (std::size_t i = 1; i < words.size(); ++i)
    bytes += static_cast<char>(to_integer(words[i], 16).value_or(0));
  return true;
}

bool read_lspci_hex(Cursor& cursor, Notes& notes) {
  const Evidence from{std::string(cursor.line().source), cursor.line().number, {}};
  std::string bytes;
  if (!notes.at.lspci_device || !add_hex_row(cursor.text(), bytes)) return false;
  for (Cursor ahead = cursor; ahead.advance() && add_hex_row(ahead.text(), bytes);) cursor = ahead;
  PciDevice& device = notes.device(*notes.at.lspci_device);
  pci::decode_config(bytes, from, device);
  if (device.is_gpu() && bytes.find_first_not_of('\xff') == std::string::npos) {
    notes.facts().record(
        {.kind = EventKind::gpu_lost,
         .device = device.bus_id,
         .evidence = {from.source, from.line, "its configuration space reads as all ones"}});
  }
  return true;
}

}  // namespace

Format lspci_hex() { return {"lspci", R"(^0?00: [0-9a-f]{2} [0-9a-f]{2} )", read_lspci_hex}; }

}  // namespace p2pdoctor::parse
