// A whole run of `hosts`, as rank 0 plans it. It knows the network only through a Runner.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hosts/inquiry.hpp"
#include "model/network/task.hpp"

namespace p2pdoctor::hosts {

struct Host : HostFacts {
  int rank = 0;
  std::string lost{};   // why it is not, or no longer, there to be asked
  bool failed = false;  // its own worker died or hung
  std::vector<PortResult> results{};

  [[nodiscard]] bool takes_part() const { return lost.empty() && !failed; }
};

// A port of a host.
struct End {
  std::size_t host = 0;
  int port = 0;
  std::optional<int> gid{};
  auto operator<=>(const End&) const = default;
};

struct Trial {
  NetTest test = NetTest::tcp;
  std::vector<End> ends{};  // two, but for the last all-reduce
  int packet = 0;
};

// An answer from each end, of the last stage that ran. A lost host's is a skip.
using Answers = std::vector<Answer>;
// Runs the trials, and marks the hosts that are lost meanwhile.
using Runner = std::function<std::vector<Answers>(const std::vector<Trial>&)>;

// Ports that a job would join with each other.
struct Rail {
  PortKind kind = PortKind::interface;
  std::string name{};
  std::vector<End> ends{};  // by leaf, then by name
};

struct SurveyOptions {
  bool all_pairs = false;
  unsigned seed = 0;
  std::function<void(const std::string&)> progress = [](const std::string&) {};
};

// What is known so far. It stays valid if the runner throws.
struct Survey {
  std::vector<Host> hosts{};
  std::vector<Rail> rails{};
  std::vector<Blame> blames{};
  std::vector<std::string> notes{};
  std::set<std::pair<std::size_t, std::size_t>> pairs_tested{};
  std::map<std::string, double> speeds{};  // by the rail's name
  std::set<End> blamed{};

  [[nodiscard]] const Port& port(const End& end) const {
    return hosts.at(end.host).ports.at(static_cast<std::size_t>(end.port));
  }
  [[nodiscard]] const std::string& name(const End& end) const { return hosts.at(end.host).name; }
  [[nodiscard]] std::vector<std::string> names(const std::vector<End>& ends) const;
  void add_result(const End& end, PortResult result);
  void skip(const End& end, NetTest test, const Reason& reason);
};

void run_survey(Survey& survey, const SurveyOptions& options, const Runner& run);
Network network_of(const Survey& survey);  // without the hosts' own rows

// The steps. Each has a file of its own.

// Fills in the rails, and blames a host that lacks one of its kind's.
void match_rails(Survey& survey);
// Finds what the hosts' facts show without a test. Gives the ends that no test could help.
std::set<End> compare_facts(Survey& survey, const Runner& run);

// One test on one rail.
struct Inquest {
  NetTest test;
  std::string rail;
  std::vector<End> ends;
  std::size_t quartile = 3;  // of the first speeds, that counts as usual
  int packet = 0;            // the largest, where the ends' MTUs differ
  std::vector<End> cleared{};
  Conclusion conclusion{};
  std::map<Meeting, Answers> answers{};  // those that speak for each meeting
  std::map<Meeting, int> failures{};     // not counting slowness
  std::map<int, Reason> refusals{};
  std::map<int, double> slow_below{};
  std::map<int, double> usual_rates{};

  [[nodiscard]] const End& end(int member) const {
    return ends.at(static_cast<std::size_t>(member));
  }
};
// Runs them side by side, to their conclusions. Hosts in `apart` have failed together before.
void hold_inquests(std::vector<Inquest>& inquests, Survey& survey, const SurveyOptions& options,
                   const Runner& run, const std::set<std::pair<End, End>>& apart);
const ProbeResult& worst_answer(const Answers& answers);
// Each end was there, and able to do its part.
bool all_took_part(const Answers& answers);
inline bool is_own_failure(const ProbeResult& result) {
  return result.code == Why::worker_died || result.code == Why::no_answer;
}

// Sees the answers of every trial, whatever it was run for, so that no step can overlook a dead
// worker or wrong data.
class Watch {
 public:
  explicit Watch(Survey& survey) : survey_(survey) {}
  void see(const Trial& trial, const Answers& answers);
  void blame_unexplained_wrong_data();

 private:
  Survey& survey_;
  std::vector<Trial> corrupt_;
};

// What a failure turned out to be, when something else was tried.
struct Explanation {
  std::string cause{};  // empty if nothing else worked
  std::string text{};
  std::string fix{};
  bool is_a_setting = false;  // and so nothing to hold against the host
};
struct Failure {
  NetTest test;
  End suspect;
  End partner;
  bool loses_large_packets = false;
  bool suspects_both = false;
};
std::vector<Explanation> explain_failures(const Survey& survey,
                                          const std::vector<Failure>& failures, const Runner& run);
// Turns the conclusions into blames, and into results for the hosts to store.
void record_inquests(const std::vector<Inquest>& inquests, Survey& survey, const Runner& run);

}  // namespace p2pdoctor::hosts
