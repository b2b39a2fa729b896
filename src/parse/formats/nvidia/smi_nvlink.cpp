#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_smi_nvlink(Cursor& cursor, Notes& notes) {
  static const Pattern link(R"(^Link (\d+): (?:([\d.]+) GB/s|<?[iI]n[aA]ctive>?))");
  const Line& line = cursor.line();
  int number = 0;
  std::string speed;
  if (!link.find(line.text, number, speed)) {
    if (!contains(line.text, "all links are")) return false;
    notes.event(EventKind::nvlink_inactive, line);
    if (notes.run().by_smi.contains(notes.at.listed_gpu))
      notes.gpu(Numbering::smi, notes.at.listed_gpu).nvlinks.active.set(0, line.evidence());
    return true;
  }
  NvLinks& links = notes.gpu(Numbering::smi, notes.at.listed_gpu).nvlinks;
  if (number == 0) links = {};
  links.active.set_if_unknown(0, line.evidence());
  Fact<int>& count = speed.empty() ? links.inactive : links.active;
  count.set(std::min(count.value_or(0) + 1, 1000), line.evidence());
  if (const auto gbps = leading_number(speed)) links.gbps_per_link.set(*gbps, line.evidence());
  return true;
}

}  // namespace

Format smi_nvlink() {
  return {"nvidia-smi nvlink", R"(^Link \d+: |all links are in[Aa]ctive)", read_smi_nvlink};
}

}  // namespace p2pdoctor::parse
