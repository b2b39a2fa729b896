#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_device_query(Cursor& cursor, Notes& notes) {
  static const Pattern heading(R"re(Device (\d+): "([^"]*)")re");
  static const Pattern capability(R"(Major/Minor version number: +(\d{1,2})\.(\d))");
  static const Pattern memory(R"(Total amount of global memory: +(\d+ M)Bytes)");
  static const Pattern address(R"(location ID: +(?:(\d{1,5}) / )?(\d{1,3}) / (\d{1,2})$)");
  const Line& line = cursor.line();
  std::string text;
  int major = 0;
  int minor = 0;
  const auto gpu = [&]() -> Gpu& { return notes.gpu(Numbering::cuda, notes.at.device_query_gpu); };
  if (heading.find(line.text, notes.at.device_query_gpu, text)) {
    offer_name(gpu(), text, line.evidence());
  } else if (capability.find(line.text, major, minor)) {
    gpu().compute_capability.set(major * 10 + minor, line.evidence());
  } else if (memory.find(line.text, text) && bytes_in(text)) {
    gpu().memory_bytes.set(*bytes_in(text), line.evidence());
  } else if (address.find(line.text, text, major, minor) && major <= 0xff && minor <= 0x1f) {
    gpu().bus_id = BusId{static_cast<unsigned>(to_integer(text).value_or(0)),
                         static_cast<unsigned>(major), static_cast<unsigned>(minor), 0};
  } else {
    return false;
  }
  return true;
}

}  // namespace

Format device_query() {
  return {"deviceQuery",
          R"(^Device \d+: "|Major/Minor version number|Total amount of global memory|location ID:)",
          read_device_query};
}

}  // namespace p2pdoctor::parse
