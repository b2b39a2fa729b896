// Words the conclusions, and gives each host the results that it is to store.

#include <fmt/format.h>

#include <algorithm>

#include "base/hostlist.hpp"
#include "base/text.hpp"
#include "hosts/survey.hpp"

namespace p2pdoctor::hosts {
namespace {

std::string port_label(const Port& port) {
  constexpr std::array words{"interface ", "NIC ", "NVLink of ", ""};
  return words.at(static_cast<std::size_t>(port.kind)) + port.name;
}

class Recorder {
 public:
  Recorder(const Inquest& inquest, Survey& survey) : inquest_(inquest), survey_(survey) {}

  // The failure that speaks for the rest: wrong data, if there was any.
  [[nodiscard]] Meeting example_of(const Suspicion& suspicion) const {
    return *std::ranges::max_element(suspicion.failures, {}, [&](Meeting meeting) {
      const ProbeResult& result = worst_answer(inquest_.answers.at(meeting));
      return std::pair(result.result == Outcome::corrupt, result.code == Why::packets_lost);
    });
  }

  [[nodiscard]] Failure failure_of(const Suspicion& suspicion) const {
    const Meeting example = example_of(suspicion);
    auto [suspect, partner] = example;
    if (!has(suspicion.members, suspect)) std::swap(suspect, partner);
    const ProbeResult& result = worst_answer(inquest_.answers.at(example));
    // Nothing else is worth trying after wrong data, or where the NICs work with others.
    const bool is_plain = result.code != Why::packets_lost &&
                          (result.result == Outcome::corrupt || suspicion.scope == Scope::leaf ||
                           suspicion.scope == Scope::path);
    return {inquest_.test, inquest_.end(suspect), inquest_.end(is_plain ? suspect : partner),
            result.code == Why::packets_lost, suspicion.scope != Scope::nic};
  }

  void blame(const Suspicion& suspicion, const Explanation& found) {
    const Meeting example = example_of(suspicion);
    ProbeResult result = worst_answer(inquest_.answers.at(example));
    if (result.code == Why::packets_lost && found.cause.empty()) {
      result.code = Why::unreachable;
      result.reason = "passes a small message and no large one, at any size of packet";
    }
    std::vector<End> ends;
    for (const int member : suspicion.members) ends.push_back(inquest_.end(member));
    const std::string text = text_of(suspicion, ends, symptom_of(suspicion, result));
    const bool is_sure = suspicion.scope == Scope::nic || suspicion.scope == Scope::rail;
    survey_.blames.push_back(
        {suspicion.scope,
         found.cause.empty() ? cause_of(inquest_.test, result, suspicion.scope) : found.cause,
         survey_.names(ends), text + found.text, found.fix,
         is_sure && found.cause != "cables-swapped" ? Confidence::confirmed : Confidence::likely,
         // Other jobs' traffic slows a path too.
         suspicion.scope == Scope::path && result.passed()});
    if (suspicion.scope <= Scope::rail) survey_.blamed.insert(ends.begin(), ends.end());
    if (suspicion.scope != Scope::nic || found.is_a_setting || result.code == Why::no_imex) return;
    const int member = suspicion.members.front();
    PortResult stored{inquest_.test, ends.front().port, result, packet_in(example)};
    stored.probe.reason = text + ", such as " + partner_in(example, member) + found.text;
    stored.probe.mismatch.reset();
    if (result.passed()) {
      stored.rate = best_rate(member, suspicion.failures).first;
      stored.slow_below = inquest_.slow_below.at(member);
    }
    survey_.add_result(ends.front(), std::move(stored));
    convicted_.insert(member);
  }

  void record_the_others() {
    std::map<int, std::vector<Meeting>> passes;
    for (const auto& [meeting, answers] : inquest_.answers) {
      if (!worst_answer(answers).passed()) continue;
      for (const int member : {meeting.first, meeting.second}) passes[member].push_back(meeting);
    }
    std::vector<double> rates;
    for (int member = 0; member < std::ssize(inquest_.ends); ++member) {
      const End& end = inquest_.end(member);
      if (convicted_.contains(member) || survey_.hosts[end.host].failed) continue;
      if (inquest_.test == NetTest::gpu_memory && !survey_.port(end).has_gpu) continue;
      if (const auto refusal = inquest_.refusals.find(member); refusal != inquest_.refusals.end()) {
        survey_.skip(end, inquest_.test, refusal->second);
      } else if (inquest_.conclusion.cleared[static_cast<std::size_t>(member)]) {
        const PortResult result = pass_of(member, passes[member]);
        if (result.rate) rates.push_back(*result.rate);
        survey_.add_result(end, result);
      } else {
        survey_.skip(end, inquest_.test, {Why::uncovered, "it passed with no partner"});
      }
    }
    std::ranges::sort(rates);
    if (!rates.empty()) survey_.speeds[inquest_.rail] = rates[rates.size() / 2];
    std::vector<Meeting> flaky = inquest_.conclusion.flaky;
    std::erase_if(flaky, [&](Meeting each) { return !inquest_.failures.contains(each); });
    if (!flaky.empty())
      survey_.notes.push_back(fmt::format("On {}, {} failed once and then passed: {}.",
                                          inquest_.rail, count_of(flaky.size(), "pair"),
                                          pairs_text(flaky)));
  }

 private:
  [[nodiscard]] int packet_in(Meeting meeting) const {
    return inquest_.packet > 0 ? inquest_.packet
                               : std::min(survey_.port(inquest_.end(meeting.first)).mtu,
                                          survey_.port(inquest_.end(meeting.second)).mtu);
  }

  [[nodiscard]] std::string partner_in(Meeting meeting, int member) const {
    return survey_.name(inquest_.end(meeting.first == member ? meeting.second : meeting.first));
  }

  [[nodiscard]] std::string pairs_text(const std::vector<Meeting>& meetings) const {
    constexpr std::size_t most = 4;
    std::vector<std::string> pairs;
    for (std::size_t i = 0; i < std::min(most, meetings.size()); ++i)
      pairs.push_back(survey_.name(inquest_.end(meetings[i].first)) + " with " +
                      partner_in(meetings[i], meetings[i].first));
    return join(pairs, ", ") + (meetings.size() > most ? ", and others" : "");
  }

  // The best of those meetings, each by its slower way; and whether the member sent that way.
  [[nodiscard]] std::pair<double, bool> best_rate(int member,
                                                  const std::vector<Meeting>& meetings) const {
    std::pair best{0.0, true};
    for (const Meeting& meeting : meetings) {
      const Answers& answers = inquest_.answers.at(meeting);
      if (!worst_answer(answers).passed()) continue;
      const double first = answers.front().rate.value_or(0);
      const double second = answers.back().rate.value_or(0);
      best =
          std::max(best, {std::min(first, second), (first <= second) == (meeting.first == member)});
    }
    return best;
  }

  [[nodiscard]] PortResult pass_of(int member, const std::vector<Meeting>& passes) const {
    const End& end = inquest_.end(member);
    PortResult result{inquest_.test, end.port, {.result = Outcome::pass}};
    for (const Meeting& meeting : passes) {
      result.packet = std::max(result.packet, packet_in(meeting));
      result.probe.bytes += inquest_.answers.at(meeting).front().result.bytes;
    }
    if (is_timed(inquest_.test)) result.rate = best_rate(member, passes).first;
    return result;
  }

  [[nodiscard]] std::string symptom_of(const Suspicion& suspicion,
                                       const ProbeResult& result) const {
    const std::string where = inquest_.test == NetTest::gpu_memory ? ", from GPU memory only" : "";
    if (result.result == Outcome::corrupt)
      return "delivers wrong data" +
             (result.mismatch ? fmt::format(" ({})", name_of(result.mismatch->kind)) : "") + where;
    if (!result.passed()) return result.reason + where;
    const int member = suspicion.members.front();
    const auto [rate, sends] = best_rate(member, suspicion.failures);
    const auto usual = inquest_.usual_rates.find(member);
    const bool has_peers = usual != inquest_.usual_rates.end();
    return fmt::format("{} {:.3g} GB/s, and {} {:.3g}",
                       suspicion.scope != Scope::nic ? "carries"
                       : sends                       ? "sends"
                                                     : "receives",
                       rate, has_peers ? "peers" : "the port allows",
                       has_peers ? usual->second : survey_.port(inquest_.end(member)).rate);
  }

  [[nodiscard]] std::string text_of(const Suspicion& suspicion, const std::vector<End>& ends,
                                    const std::string& symptom) const {
    const std::string& rail = inquest_.rail;
    const std::size_t count = suspicion.failures.size();
    const std::string& leaf = survey_.hosts[ends.front().host].leaf;
    switch (suspicion.scope) {
      case Scope::leaf:
        return fmt::format(
            "{} at fault on {}: {} with good hosts outside {}",
            leaf.empty() ? "the way to these hosts is" : "leaf switch " + leaf + " is", rail,
            "each of " + count_of(count, "pair"), symptom);
      case Scope::rail:
        return fmt::format("no pair {} on {}: {} {}",
                           is_timed(inquest_.test) ? "keeps up" : "passes", rail,
                           port_label(survey_.port(ends.front())), symptom);
      case Scope::path:
        return count == 1
                   ? fmt::format("the path between them on {} {}; each works with others", rail,
                                 symptom)
                   : fmt::format("the fabric of {} fails between {} of good hosts ({}); one {}",
                                 rail, count_of(count, "pair"), pairs_text(suspicion.failures),
                                 symptom);
      case Scope::either:
        return fmt::format("one of these {}, or what joins them on {}, {}{}",
                           ends.size() == 2 ? "two" : "hosts", rail, symptom,
                           count == 1 ? "" : " (" + pairs_text(suspicion.failures) + ")");
      default:
        return fmt::format("{} {}, with {} good partners", port_label(survey_.port(ends.front())),
                           symptom, count);
    }
  }

  const Inquest& inquest_;
  Survey& survey_;
  std::set<int> convicted_;
};

// A host whose NICs all fail in one way has one fault.
void merge_blames_of_hosts(Survey& survey, std::size_t first, std::size_t rails) {
  std::map<std::pair<std::string, std::string>, std::size_t> counts;
  const auto key = [](const Blame& blame) { return std::pair(blame.hosts.front(), blame.cause); };
  std::vector<Blame> added(survey.blames.begin() + static_cast<std::ptrdiff_t>(first),
                           survey.blames.end());
  survey.blames.resize(first);
  for (const Blame& blame : added) counts[key(blame)] += blame.scope == Scope::nic ? 1 : 0;
  std::set<std::pair<std::string, std::string>> told;
  for (Blame& blame : added) {
    if (blame.scope == Scope::nic && rails > 1 && counts[key(blame)] >= rails) {
      if (!told.insert(key(blame)).second) continue;
      blame.scope = Scope::host;
      blame.text = fmt::format("it fails on all {} rails: {}", counts[key(blame)], blame.text);
    }
    survey.blames.push_back(std::move(blame));
  }
}

}  // namespace

void record_inquests(const std::vector<Inquest>& inquests, Survey& survey, const Runner& run) {
  std::vector<Failure> failures;
  for (const Inquest& inquest : inquests) {
    for (const Suspicion& suspicion : inquest.conclusion.suspicions)
      failures.push_back(Recorder(inquest, survey).failure_of(suspicion));
  }
  const std::vector<Explanation> explanations = explain_failures(survey, failures, run);
  auto next = explanations.begin();
  const std::size_t first = survey.blames.size();
  std::set<std::string> rails;
  for (const Inquest& inquest : inquests) {
    Recorder recorder(inquest, survey);
    for (const Suspicion& suspicion : inquest.conclusion.suspicions)
      recorder.blame(suspicion, *next++);
    recorder.record_the_others();
    if (inquest.test != NetTest::tcp) rails.insert(inquest.rail);
  }
  merge_blames_of_hosts(survey, first, rails.size());
}

}  // namespace p2pdoctor::hosts
