#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_rank(const Line& line, Notes& notes) {
  static const Pattern rank(
      R"(Rank +(\d{1,6}) (?:Group +\d+ )?Pid +\d+ on +(\S+) device +(\d+) \[(?:0x)?([0-9a-fA-F:]+)\] *(.*))");
  std::string host;
  int rank_number = 0;
  int number = 0;
  std::string address;
  std::string name;
  if (!rank.find(line.text, rank_number, host, number, address, name)) return false;
  if (notes.at.nccl_host.empty()) notes.at.nccl_host = host;
  ++notes.at.nccl_ranks;
  notes.job.place(rank_number, host);
  if (host != notes.at.nccl_host) {
    notes.at.nccl_on_one_host = false;
    return true;
  }
  // Where each rank is shown only its own GPU, they are all device 0.
  const auto bus_id = BusId::parse(contains(address, ":") ? address : address + ":00.0");
  const auto taken = [&] {
    return notes.gpu(Numbering::cuda, number).bus_id.value_or(bus_id.value_or(BusId{})) != bus_id;
  };
  while (bus_id && taken()) ++number;
  Gpu& gpu = notes.gpu(Numbering::cuda, number);
  gpu.bus_id = bus_id;
  offer_name(gpu, name, line.evidence());
  return true;
}

// Of each run, the bus bandwidth at its largest size is kept.
void note_bus_bandwidth(const std::vector<std::string_view>& words, const Line& line,
                        Notes& notes) {
  // Newer rows end in two groups of time, algbw, busbw and #wrong; so do the oldest, with an error.
  const auto bytes = to_integer(words.front());
  const auto elements = to_integer(words[1]);
  const auto value = words.size() >= 11 ? leading_number(words[words.size() - 6]) : std::nullopt;
  if (!(bytes > 0) || bytes > INT64_MAX / 4 || !(elements > 0) || !(value > 0) || !(value < 1e6))
    return;
  // All-gather and its kin count each rank's share, and a reduce has a root.
  const std::int64_t width = words[2] == "double" || words[2].ends_with("64")  ? 8
                             : words[2] == "half" || words[2].ends_with("16")  ? 2
                             : words[2] == "float" || words[2].ends_with("32") ? 4
                                                                               : 1;
  const bool is_all_reduce =
      *bytes / width == *elements && words[3] == "sum" && (words.size() < 13 || words[4] == "-1");
  const Measurement measurement{
      .test = std::string(is_all_reduce && notes.at.nccl_on_one_host ? benchmark::all_reduce
                                                                     : benchmark::other_collective),
      .value = value,
      .bytes = bytes,
      .samples = notes.at.nccl_ranks,
      .evidence = line.evidence()};
  auto& measurements = notes.facts().measurements;
  const auto known = std::ranges::find(measurements, measurement.test, &Measurement::test);
  if (known == measurements.end()) return notes.measure(measurement);
  if (known->bytes < bytes) *known = measurement;
}

// The check column holds a count of wrong elements. In older versions it is a rounding error,
// and the closing line gives the verdict.
bool read_result_row(const Line& line, Notes& notes) {
  static const Pattern wrong_count(
      R"( \d+\.\d+ +\d+\.\d+ +[1-9]\d*(?: +[\d.]+ +\d+\.\d+ +\d+\.\d+ +\S+)?$)");
  const auto words = split(line.text);
  notes.at.brink.reset();
  notes.job.went_on();
  if (words.size() >= 12 && wrong_count.find(line.text)) {
    notes.test_failed(Symptom::corrupt, line);
  } else if (words.size() >= 4) {
    note_bus_bandwidth(words, line, notes);
  }
  return true;
}

bool read_nccl_tests(Cursor& cursor, Notes& notes) {
  static const Pattern out_of_bounds(R"(Out of bounds values ?: [1-9])");
  const Line& line = cursor.line();
  if (contains(line.text, "nThread")) {
    notes.begin_test("nccl-tests");
    notes.at.nccl_ranks = 0;
    notes.at.nccl_on_one_host = true;
  } else if (contains(line.text, " Pid ")) {
    return read_rank(line, notes);
  } else if (contains(line.text, "(elements)") || contains(line.text, "busbw")) {
    if (notes.at.nccl_ranks != 1) notes.at.brink = line.evidence();
  } else if (contains(line.text, " failure ")) {
    notes.test_failed(Symptom::error, line);
  } else if (contains(line.text, "Test timeout")) {
    notes.test_failed(Symptom::hang, line);
  } else if (out_of_bounds.find(line.text)) {
    notes.test_failed(Symptom::corrupt, line);
  } else {
    return read_result_row(line, notes);
  }
  return true;
}

}  // namespace

Format nccl_tests() {
  return {
      "nccl-tests",
      R"(nThread \d+ nGpus| Pid +\d+ on |\(B\) +\(elements\)|Test (?:NCCL |CUDA )?failure |NCCL failure \S+:\d|bytes +N +type.*busbw|Test timeout|Out of bounds values|Avg bus bandwidth|)"
      R"(^\d+ +\d+ +(?:float|half|bfloat16|u?int\d*|char|double|f8e\dm\d) )",
      read_nccl_tests};
}

}  // namespace p2pdoctor::parse
