// What people quote of our own output: a headline, a pair's story, the line of `status`, the
// metrics.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

// Every report with a fault has one of these, whatever its headline.
const std::string of_any_fault =
    R"(^(?:NCCL|Multicast) FAILS|^After a repair, (?:these clear the faults|run: p2pdoctor ))";

const std::string of_hosts =
    R"(\[(mtu-black-hole|nic-slow|network-corruption|cables-swapped|switch-fault|host-failed|nccl-network|tcp-blocked|)"
    R"(network-interface|nic-unreachable|nic-port-down|nccl-version|imex-channel|nvlink-down)(?:\]|\]</li>|\\\] \|)$)";

void note_pairs(std::string_view list, const std::string& word, const Line& line, Notes& notes) {
  static const Pattern pair(R"((\d\d?)->(\d\d?))");
  int from = 0;
  int to = 0;
  while (!notes.at.in_loopback_report && pair.take(list, from, to))
    notes.own_verdict(from, to, word, line);
}

bool read_own_summary(Cursor& cursor, Notes& notes) {
  static const Pattern description(
      R"(^(?:- Pairs: )?((?:\d+->\d+,? ?)+)(?:and \d+ more)?: (hang|corrupt|error|slow),)");
  static const Pattern status(
      R"(^(hang|corrupt|error|slow): (?:cause not found|[a-z0-9-]+ \((?:possible|likely|confirmed)\))(.*))");
  static const Pattern node(
      R"(^(?:faulty|problem): (?:cause not found|[a-z0-9-]+ \((?:possible|likely|confirmed)\)|.* (?:expected|required|under load|is gone)))");
  static const Pattern metric(
      R"re(^p2pdoctor_pair\{from="(\d\d?)",to="(\d\d?)".*verdict="(\w+)")re");
  static const Pattern bad_headline(
      R"(^(?:Peer-to-peer|GPUDirect RDMA|(?:\*\*)?The network) is (?:BROKEN|SLOW)|^\*\*(?:P2P is broken|This machine has)|^There is a PROBLEM|^The job is STUCK|^GPUs? [\d, -]+ (?:is|are) FAULTY|)"
      R"(^A (?:job|test|transfer among several GPUs) FAILED|^Loopback on one GPU.*FAILED|^p2pdoctor_verdict\{verdict="problem"\} 1|)"
      R"(^\*\*Could not tell\.\*\* .*(?:PROBLEM|FAULTY|FAILED)|^Broken, by cause|)"
      R"(^(?:- NICs: )?GPU \d+ with .*: (?:hang|corrupt|error|slow),|^p2pdoctor_nic_path\{.*verdict="(?:hang|corrupt|error|slow)\b)");
  static const Pattern any_fault(of_any_fault);
  static const Pattern blame(of_hosts);
  const Line& line = cursor.line();
  std::array<std::string, 2> words;
  int from = 0;
  int to = 0;
  if (description.find(line.text, words[0], words[1])) {
    note_pairs(words[0], words[1], line, notes);
  } else if (status.find(line.text, words[0], words[1])) {
    note_pairs(words[1], words[0], line, notes);
    notes.job.fail(line);
  } else if (blame.find(line.text, words[0])) {
    // The rest of the line names hosts, in too many ways for --redact to know them.
    if (std::ranges::count(notes.facts().blames, words[0], &Blame::cause) == 0)
      notes.facts().blames.push_back(
          {Scope::either, words[0], {}, "the report names this cause", "", Confidence::likely});
    notes.job.fail({line.text.substr(line.text.rfind('[')), line.source, line.number});
  } else if (metric.find(line.text, from, to, words[0])) {
    notes.own_verdict(from, to, words[0], line);
  } else if (bad_headline.find(line.text) || any_fault.find(line.text) || node.find(line.text)) {
    notes.job.fail(line);
  } else if (contains(line.text, "Could not tell") || line.text.starts_with("Not tested") ||
             line.text.starts_with("The job may be") || contains(line.text, "unknown")) {
    notes.job.sign(MatchKind::inconclusive, line);
  } else {
    return false;
  }
  return true;
}

}  // namespace

Format own_summary() {
  return {
      "p2pdoctor text",
      R"(^(?:- Pairs: )?\d+->\d+[,: ]|^(?:hang|corrupt|error|slow|faulty|problem): |^unknown: (?:untested|expired|no verdict|it ended|nccl-|the load)|^p2pdoctor_pair\{|)"
      R"re(^p2pdoctor_verdict\{verdict="(?:problem|unknown)"\} 1|^Peer-to-peer is |^\*\*(?:P2P is broken|This machine has)|^There is a PROBLEM|^The job is STUCK|^GPUs? [\d, -]+ (?:is|are) FAULTY|)re"
      R"(^A (?:job|test|transfer among several GPUs) FAILED|^Loopback on one GPU|^(?:\*\*)?Could not tell[.:( ]|^Broken, by cause|^Not tested: \d|^The job may be stuck|)"
      R"(^GPUDirect RDMA is |^(?:\*\*)?The network is |^(?:- NICs: )?GPU \d+ with |^p2pdoctor_nic_path\{|)" +
          of_any_fault + "|" + of_hosts,
      read_own_summary};
}

}  // namespace p2pdoctor::parse
