#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

// A command says what the output below it is, where that output does not say so itself.
bool read_command(Cursor& cursor, Notes& notes) {
  static const Pattern one_device(R"(lspci.* -\w*s ?)" + bus_id_group);
  static const Pattern elision(
      R"(^(?:\.{3,}|[\[(<] ?(?:\.{3}|snip|truncated|cut)[^\])>]*[\])>])$)");
  if (elision.find(cursor.text())) {
    notes.at.brink.reset();
    return false;
  }
  constexpr std::size_t longest_command = 500;
  notes.at.command = cursor.text().substr(0, longest_command);
  notes.at.lspci_device.reset();
  notes.at.query_gpu.reset();
  notes.at.query_repeats.clear();
  if (std::string id; one_device.find(cursor.text(), id)) notes.at.lspci_device = BusId::parse(id);
  return false;
}

}  // namespace

Format command_line() {
  return {
      "",
      R"((?:^|[ $#/(])(?:lspci|setpci|nvidia-smi|dmesg)(?: |$)|iommu_groups/\S*/type$|^\.{3,}$|^[\[(<] ?(?:\.{3}|snip|truncated|cut)[^\])>]*[\])>]$)",
      read_command};
}

}  // namespace p2pdoctor::parse
