#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

// Where nvbandwidth measures the same thing, its name is used.
std::string matrix_name(std::string_view title) {
  const bool enabled = contains(title, "P2P=Enabled");
  if (contains(title, "Latency")) return enabled ? "p2p_on_copy_latency" : "p2p_off_copy_latency";
  if (contains(title, "Bidirectional"))
    return enabled ? "p2p_on_bidirectional_sum" : "p2p_off_bidirectional_sum";
  if (!enabled) return "p2p_off_memcpy_ce";
  return contains(title, "P2P Reads") ? "device_to_device_memcpy_read_ce"
                                      : "device_to_device_memcpy_write_ce";
}

bool read_measurements(Cursor& cursor, Notes& notes) {
  const Line title = cursor.line();
  const std::string test = matrix_name(title.text);
  notes.at.brink.reset();
  notes.begin_test(test);
  const bool has_rows =
      read_matrix(cursor, [&](int from, int to, std::string_view cell, const Line& line) {
        if (from == to || !leading_number(cell)) return;
        notes.measure({.test = test,
                       .from = from,
                       .to = to,
                       .value = leading_number(cell),
                       .unit = contains(test, "latency") ? "us" : "GB/s",
                       .evidence = line.evidence()});
      });
  // The program prints this title, and then nothing until every pair is done.
  const auto& pairs = notes.run().pairs;
  const bool all_refused = !pairs.empty() && std::ranges::all_of(pairs, [](const auto& entry) {
    return entry.second.claimed.is(false);
  });
  if (!has_rows && cursor.line().number == title.number && contains(title.text, "P2P=Enabled") &&
      title.text.ends_with(")") && !all_refused) {
    notes.at.brink = title.evidence();
  }
  return true;
}

bool read_p2p_bandwidth(Cursor& cursor, Notes& notes) {
  static const Pattern device(
      R"((\d+), (.*), pciBusID: ?([0-9a-f]{1,2}), pciDeviceID: ?([0-9a-f]{1,2}), pciDomainID: ?([0-9a-f]+))");
  static const Pattern access(R"(Device=(\d+) (CAN|CANNOT) Access Peer Device=(\d+))");
  const Line& line = cursor.line();
  int from = 0;
  int to = 0;
  std::array<std::string, 4> words;
  if (contains(line.text, "GPU Bandwidth Latency Test")) {
    notes.begin_test("p2pBandwidthLatencyTest");
  } else if (device.find(line.text, from, words[0], words[1], words[2], words[3])) {
    Gpu& gpu = notes.gpu(Numbering::cuda, from);
    gpu.bus_id = BusId::parse(words[3] + ":" + words[1] + ":" + words[2] + ".0");
    offer_name(gpu, words[0], line.evidence());
  } else if (access.find(line.text, from, words[0], to)) {
    notes.claim(from, to, words[0] == "CAN", line);
  } else if (contains(line.text, "P2P Connectivity Matrix")) {
    read_matrix(cursor, [&](int row, int column, std::string_view cell, const Line& at) {
      if (cell == "0" || cell == "1") notes.claim(row, column, cell == "1", at);
    });
  } else {
    return contains(line.text, "Matrix") && read_measurements(cursor, notes);
  }
  return true;
}

}  // namespace

Format p2p_bandwidth_latency() {
  return {
      "p2pBandwidthLatencyTest",
      R"(GPU Bandwidth Latency Test|, pciBusID:|Access Peer Device=|P2P Connectivity Matrix|P2P=(?:En|Dis)abled (?:Bandwidth|Latency).* Matrix)",
      read_p2p_bandwidth};
}

}  // namespace p2pdoctor::parse
