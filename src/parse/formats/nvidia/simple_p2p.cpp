#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

// The test makes a round trip, so its result is that of both directions together.
void conclude_round_trip(Notes& notes, Outcome outcome, const std::string& reason,
                         const Line& line) {
  const NumberedPair tested = notes.at.tested_pair.value_or(NumberedPair{Numbering::cuda, 0, 1});
  for (const auto& [from, to] :
       {std::pair(tested.from, tested.to), std::pair(tested.to, tested.from)}) {
    Pair& pair = notes.pair(Numbering::cuda, from, to);
    if (!pair.probe("simpleP2P"))
      pair.probes.push_back(
          {.name = "simpleP2P", .result = outcome, .reason = reason, .evidence = line.evidence()});
  }
}

bool read_peer_access(const Line& line, Notes& notes) {
  static const Pattern access(
      R"(Peer(?:-to-Peer \(P2P\))? access from (.*?) ?\(GPU(\d+)\) -(?:>|&gt;) (.*?) ?\(GPU(\d+)\) ?: ?(Yes|No))");
  static const Pattern listed(R"re(GPU(\d+) = "([^"]*)" (?:IS|NOT))re");
  int from = 0;
  int to = 0;
  std::string from_name;
  std::string to_name;
  std::string answer;
  if (access.find(line.text, from_name, from, to_name, to, answer)) {
    notes.claim(from, to, answer == "Yes", line);
    offer_name(notes.gpu(Numbering::cuda, to), to_name, line.evidence());
  } else if (!listed.find(line.text, from, from_name)) {
    return false;
  }
  offer_name(notes.gpu(Numbering::cuda, from), from_name, line.evidence());
  return true;
}

bool read_outcome(const Line& line, Notes& notes) {
  static const Pattern wrong(R"(Verification error @ element \d+: val = (\S+?),)");
  static const Pattern speed(
      R"(cudaMemcpyPeer / cudaMemcpy between GPU(\d+) and GPU(\d+): ([\d.]+) ?GB/s)");
  std::string value;
  int from = 0;
  int to = 0;
  if (wrong.find(line.text, value)) {
    conclude_round_trip(notes, Outcome::corrupt,
                        "a round trip through both GPUs gave " +
                            (leading_number(value) == 0.0 ? "zeros" : value.substr(0, 20)),
                        line);
  } else if (speed.find(line.text, from, to, value) && from != to) {
    notes.at.tested_pair = NumberedPair{Numbering::cuda, from, to};
    notes.measure({.test = "simpleP2P_memcpy",
                   .from = from,
                   .to = to,
                   .value = leading_number(value),
                   .evidence = line.evidence()});
  } else if (line.text.starts_with("Test passed") && notes.at.tested_pair) {
    conclude_round_trip(notes, Outcome::pass, "", line);
    notes.at.tested_pair.reset();
  } else {
    return false;
  }
  return true;
}

bool read_simple_p2p(Cursor& cursor, Notes& notes) {
  static const Pattern enabling(R"(Enabling peer access between GPU(\d+) and GPU(\d+))");
  static const Pattern count(R"(CUDA-capable device count: (\d+))");
  const Line& line = cursor.line();
  int from = 0;
  int to = 0;
  if (count.find(line.text, to)) {
    notes.end_test();
    if (to > 0) notes.gpu(Numbering::cuda, to - 1);
    for (int i = 0; i < to; ++i) notes.gpu(Numbering::cuda, i);
    return to > 0;
  }
  if (contains(line.text, "Checking GPU(s) for support of peer")) {
    notes.begin_test("simpleP2P");
    notes.at.tested_pair.reset();
    return true;
  }
  if (contains(line.text, "P2P] - Starting")) notes.end_test();
  if (line.text.starts_with("Test passed") && !notes.at.tested_pair) return false;
  notes.at.brink.reset();
  if (read_peer_access(line, notes) || read_outcome(line, notes)) return true;
  if (enabling.find(line.text, from, to) && from != to) {
    notes.at.tested_pair = NumberedPair{Numbering::cuda, from, to};
    notes.claim(from, to, true, line);
    notes.claim(to, from, true, line);
  }
  if (contains(line.text, "Creating event handles") || contains(line.text, "Run kernel on GPU"))
    notes.at.brink = line.evidence();
  if (contains(line.text, "Peer to Peer access is not available") && !notes.run().has_results())
    notes.observe(Symptom::unavailable);
  return true;
}

}  // namespace

Format simple_p2p() {
  return {
      "simpleP2P",
      R"(P2P\] - Starting|CUDA-capable device count|Checking GPU\(s\) for support of peer|Peer(?:-to-Peer \(P2P\))? access from|capable of Peer-to-Peer|)"
      R"(Enabling peer access between|Creating event handles|cudaMemcpyPeer / cudaMemcpy|Preparing host buffer|Run kernel on GPU|Copy data back to host from GPU|)"
      R"(Verification error @|Disabling peer access|^Test passed|Peer to Peer access is not available)",
      read_simple_p2p};
}

}  // namespace p2pdoctor::parse
