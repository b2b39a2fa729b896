#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_tensorflow(Cursor& cursor, Notes& notes) {
  static const Pattern row(R"((?:^|\] )(\d+): +([YN](?: [YN])+)$)");
  static const Pattern device(R"(device: (\d+), name: ([^,]+), pci bus id: )" + bus_id_group +
                              R"((?:, compute capability: (\d+)\.(\d))?)");
  static const Pattern refusal(
      R"((?:cannot enable peer access from device ordinal|Peer access not supported between device ordinals) (\d+) (?:to device ordinal|and) (\d+))");
  const Line& line = cursor.line();
  int from = 0;
  int to = 0;
  std::array<std::string, 4> words;
  if (row.find(line.text, from, words[0])) {
    for (const auto cell : split(words[0])) notes.claim(from, to++, cell == "Y", line);
  } else if (refusal.find(line.text, from, to)) {
    notes.claim(from, to, false, line);
  } else if (device.find(line.text, from, words[0], words[1], words[2], words[3])) {
    Gpu& gpu = notes.gpu(Numbering::cuda, from);
    offer_name(gpu, words[0], line.evidence());
    gpu.bus_id = BusId::parse(words[1]);
    if (const auto capability = to_integer(words[2].substr(0, 2) + words[3]))
      gpu.compute_capability.set(static_cast<int>(*capability), line.evidence());
  } else {
    return false;
  }
  return true;
}

}  // namespace

Format tensorflow() {
  return {"TensorFlow", R"(\d: +[YN](?: [YN])+$|, pci bus id: |device ordinals? \d)",
          read_tensorflow};
}

}  // namespace p2pdoctor::parse
