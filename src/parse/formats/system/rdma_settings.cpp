// What decides whether a NIC may pin memory: lsmod, ulimit -l, and the allocator's setting.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_memlock(const Cursor& cursor, Notes& notes) {
  static const Pattern listed(R"(^[Mm]ax locked memory +(?:\(\w+, -l\) +)?(\d+|unlimited)\b)");
  static const Pattern asked(R"((?:^|[$#%>] ?)ulimit -[SH]?l$)");
  static const Pattern answer(R"(^(\d+|unlimited)$)");
  const Line& line = cursor.line();
  std::string limit;
  if (!listed.find(line.text, limit) &&
      !(asked.find(line.text) && answer.find(cursor.next_text(), limit)))
    return false;
  const std::string quote =
      asked.find(line.text) ? "ulimit -l is " + limit : std::string(line.text);
  notes.job.sign(limit == "unlimited" ? MatchKind::memlock_unlimited : MatchKind::memlock_limited,
                 {quote, line.source, line.number}, {});
  return true;
}

// The row of the nvidia module names all that use it, so it shows an absence even after a grep.
bool read_modules(const Line& line, Notes& notes) {
  static const Pattern row(
      R"(^(nvidia|nvidia_peermem|nv_peer_mem|ib_core|ib_uverbs) +\d+ +\d+(?: +([\w,]+))?$)");
  std::string name;
  std::string users;
  if (!row.find(line.text, name, users)) return false;
  if (contains(line.text, "nvidia_peermem") || contains(line.text, "nv_peer_mem")) {
    notes.job.sign(MatchKind::peermem_listed, line, {});
  } else if (name == "nvidia" && !users.empty()) {
    notes.job.sign(MatchKind::peermem_unlisted, line, {});
  }
  return true;
}

bool read_rdma_setting(Cursor& cursor, Notes& notes) {
  // Not PyTorch's advice to set it, which comes with every lack of memory.
  static const Pattern expandable(
      R"((?:^|[$#%] |export |env |-[xe] |--env )(?:\w+=\S* +)*PYTORCH_(?:CUDA_)?ALLOC_CONF=\S*expandable_segments:True)");
  if (expandable.find(cursor.text())) notes.job.sign(MatchKind::vmm_in_use, cursor.line(), {});
  return read_memlock(cursor, notes) || read_modules(cursor.line(), notes);
}

}  // namespace

Format rdma_settings() {
  return {
      "modules and limits",
      R"(^[Mm]ax locked memory|ulimit -[SH]?l$|^(?:nvidia|nvidia_peermem|nv_peer_mem|ib_core|ib_uverbs) +\d|expandable_segments:True)",
      read_rdma_setting};
}

}  // namespace p2pdoctor::parse
