// lspci -t, read by its branches and not by its columns, which pastes seldom keep.

#include "base/error.hpp"
#include "parse/format.hpp"
#include "parse/lspci_names.hpp"

namespace p2pdoctor::parse {
namespace {

constexpr std::size_t max_tree_depth = 64;

// The lists of siblings that are still open, each with its bus. The list of root buses has none.
using OpenLists = std::vector<std::optional<BusId>>;

void read_branch(std::string_view rest, std::optional<BusId> bus, OpenLists& open, const Line& line,
                 Notes& notes) {
  static const Pattern token(R"(^-*(\+|\[[0-9a-f:-]+\]|[0-9a-f]{2}\.[0-7]))");
  std::optional<BusId> device;
  for (std::string word; token.take(rest, word);) {
    if (word == "+") {
      if (open.size() == max_tree_depth) throw InputError("a PCI tree nested more than 64 deep");
      open.push_back(bus);
    } else if (word.front() != '[') {
      device =
          bus ? BusId::parse(bus->text().substr(0, bus->text().size() - 4) + word) : std::nullopt;
      if (device) notes.device(*device);
    } else {
      const std::string first = word.substr(1, word.find_first_of("-]") - 1);
      const unsigned domain = bus ? bus->domain : 0;
      bus = BusId::parse(first + ":00.0");
      if (bus && !contains(first, ":")) bus->domain = domain;
      if (bus && device) notes.device(*device).secondary_bus = static_cast<int>(bus->bus);
      if (bus && !device) notes.run().root_buses.insert(*bus);
      device.reset();
    }
  }
  if (device && !trim(rest).empty())
    note_lspci_name(trim(rest), line, notes.device(*device), notes);
}

bool read_lspci_tree(Cursor& cursor, Notes& notes) {
  static const Pattern branch(R"(^([| ]*)([+\\]?)-(?:\+-)?(?:\[[0-9a-f]{4}|[0-9a-f]{2}\.[0-7]))");
  OpenLists open;
  bool found = false;
  std::string bars;
  std::string joint;
  for (Cursor ahead = cursor; branch.find(ahead.text(), bars, joint); ahead.advance()) {
    cursor = ahead;
    found = true;
    // Each bar stands for an open list further up, which also mends a tree with lines left out.
    const auto depth = static_cast<std::size_t>(std::ranges::count(bars, '|'));
    open.resize(joint.empty() ? 0 : std::min(open.size(), depth + 1));
    const std::string_view rest = ahead.text().substr(bars.size() + joint.size());
    const std::optional<BusId> bus =
        open.empty() || rest.starts_with("-[") ? std::nullopt : open.back();
    if (joint == "\\" && !open.empty()) open.pop_back();
    if (joint == "+" && open.empty()) open.emplace_back();
    read_branch(rest, bus, open, ahead.line(), notes);
  }
  return found;
}

}  // namespace

Format lspci_tree() {
  return {"lspci -t", R"(^[+\\]?-(?:\+-)?\[[0-9a-f]{4,5}:[0-9a-f]{2}\]-)", read_lspci_tree};
}

}  // namespace p2pdoctor::parse
