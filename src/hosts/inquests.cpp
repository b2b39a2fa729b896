// Runs the rounds of several inquiries side by side, and says which speeds count as failures.

#include <fmt/format.h>

#include <algorithm>

#include "hosts/survey.hpp"

namespace p2pdoctor::hosts {
namespace {

double slower_way(const Answers& answers) {
  return std::min(answers.front().rate.value_or(0), answers.back().rate.value_or(0));
}

double least_share(NetTest test) { return test == NetTest::tcp_speed ? 0.5 : 0.7; }

// Each member is held to what hosts of its kind sent at first. A slow one spoils its partner's
// result too, so the median would hide a third of them.
void set_speed_limits(Inquest& inquest, const Survey& survey) {
  std::map<int, double> best;
  for (const auto& [meeting, answers] : inquest.answers) {
    if (!worst_answer(answers).passed()) continue;
    best[meeting.first] = std::max(best[meeting.first], answers.front().rate.value_or(0));
    best[meeting.second] = std::max(best[meeting.second], answers.back().rate.value_or(0));
  }
  const auto kind_of = [&](int member) { return survey.hosts[inquest.end(member).host].kind; };
  const auto mtu_of = [&](int member) { return std::max(survey.port(inquest.end(member)).mtu, 1); };
  std::map<std::string, std::vector<std::pair<double, int>>> by_kind;
  for (const auto& [member, rate] : best)
    by_kind[kind_of(member)].emplace_back(rate, mtu_of(member));
  for (auto& [kind, rates] : by_kind) std::ranges::sort(rates);
  // One TCP stream faster than this is held back by the CPU, and not by the network.
  constexpr double fast_for_tcp = 1;
  const bool by_tcp = inquest.test == NetTest::tcp_speed;
  for (int member = 0; member < std::ssize(inquest.ends); ++member) {
    const auto& peers = by_kind[kind_of(member)];
    if (peers.size() >= 3) {
      const auto [usual, usual_mtu] = peers[peers.size() * inquest.quartile / 4];
      inquest.usual_rates[member] = usual;
      // TCP's cost can be all in the number of packets, and a smaller MTU has its own warning.
      const double by_size = by_tcp ? std::min(1.0 * mtu_of(member) / usual_mtu, 1.0) : 1;
      inquest.slow_below[member] =
          by_size * std::min(usual * least_share(inquest.test), by_tcp ? fast_for_tcp : usual);
    } else {
      inquest.slow_below[member] = by_tcp ? 0 : survey.port(inquest.end(member)).rate / 4;
    }
  }
}

Outcome outcome_of(const Inquest& inquest, Meeting meeting, const Answers& answers) {
  const Outcome outcome = worst_answer(answers).result;
  const bool is_slow = outcome == Outcome::pass && is_timed(inquest.test) &&
                       slower_way(answers) < std::min(inquest.slow_below.at(meeting.first),
                                                      inquest.slow_below.at(meeting.second));
  return is_slow ? Outcome::error : outcome;
}

void note_refusals(Inquest& inquest, Meeting meeting, const Answers& answers) {
  for (const auto& [member, answer] :
       {std::pair(meeting.first, &answers.front()), std::pair(meeting.second, &answers.back())}) {
    const ProbeResult& result = answer->result;
    if (result.result == Outcome::skipped && result.code != Why::after_failure)
      inquest.refusals.try_emplace(member,
                                   Reason{result.code.value_or(Why::refused), result.reason});
  }
}

Inquiry inquiry_for(const Inquest& inquest, const Survey& survey, const SurveyOptions& options,
                    const std::set<std::pair<End, End>>& apart) {
  std::vector<std::string> leaves;
  std::map<End, int> numbers;
  for (const End& end : inquest.ends) {
    numbers[end] = static_cast<int>(leaves.size());
    leaves.push_back(inquest.test == NetTest::nvlink ? "" : survey.hosts[end.host].leaf);
  }
  const bool is_small = inquest.test <= NetTest::rdma;
  // The switches carry the same packets from GPU memory as they have from host memory.
  Inquiry inquiry(std::move(leaves), {is_small ? 8 : 2, is_small && options.all_pairs, options.seed,
                                      inquest.test != NetTest::gpu_memory});
  for (const auto& [a, b] : apart) {
    if (numbers.contains(a) && numbers.contains(b))
      inquiry.record(meeting_of(numbers[a], numbers[b]), Outcome::skipped);
  }
  return inquiry;
}

void take_answers(Inquest& inquest, Inquiry& inquiry, const std::vector<Meeting>& round,
                  std::vector<Answers>::const_iterator& next, Survey& survey) {
  std::vector<std::pair<Meeting, const Answers*>> held;
  for (const Meeting& meeting : round) {
    const Answers& answers = *next++;
    note_refusals(inquest, meeting, answers);
    if (!all_took_part(answers)) continue;
    held.emplace_back(meeting, &answers);
    inquest.answers[meeting] = answers;
    if (worst_answer(answers).failed()) ++inquest.failures[meeting];
    survey.pairs_tested.insert(
        std::minmax(inquest.end(meeting.first).host, inquest.end(meeting.second).host));
  }
  if (is_timed(inquest.test) && inquest.slow_below.empty() && !held.empty())
    set_speed_limits(inquest, survey);
  for (const auto& [meeting, answers] : held)
    inquiry.record(meeting, outcome_of(inquest, meeting, *answers));
}

void withdraw_the_absent(const Inquest& inquest, Inquiry& inquiry, const Survey& survey) {
  for (int member = 0; member < std::ssize(inquest.ends); ++member) {
    const bool is_lost = !survey.hosts[inquest.end(member).host].takes_part();
    if (is_lost || inquest.refusals.contains(member)) inquiry.withdraw(member, is_lost);
  }
}

// Times meetings that have passed before. Gives the rate of each, or 0. Wrong data, or a failure
// that repeats, takes the place of its passes.
std::vector<double> time_again(const std::vector<Meeting>& meetings, Inquest& inquest,
                               Inquiry& inquiry, const Runner& run) {
  std::vector<Trial> trials;
  trials.reserve(meetings.size());
  for (const auto& [a, b] : meetings)
    trials.push_back({inquest.test, {inquest.end(a), inquest.end(b)}});
  std::vector<double> rates;
  for (const Answers& answers : run(trials)) {
    const Meeting meeting = meetings[rates.size()];
    const ProbeResult& worst = worst_answer(answers);
    rates.push_back(worst.passed() ? slower_way(answers) : 0);
    Answers& kept = inquest.answers.at(meeting);
    note_refusals(inquest, meeting, answers);
    if (!all_took_part(answers) || !worst_answer(kept).passed()) continue;
    if (rates.back() > slower_way(kept)) kept = answers;
    if (worst.passed()) continue;
    inquiry.record(meeting, worst.result);
    if (++inquest.failures[meeting] < 2 && worst.result != Outcome::corrupt) continue;
    kept = answers;
    inquiry.drop_passes(meeting);
  }
  return rates;
}

// A busy CPU or another job's traffic comes and goes. So what was slow is timed again, in turns
// with a pair that was fast, and passes if it once keeps up. Returns whether any did, or a pair
// dropped out, so that others are worth a turn.
bool acquit_the_unlucky(Inquest& inquest, Inquiry& inquiry, const Survey& survey,
                        const Runner& run) {
  const auto can_be_timed = [&](Meeting each) {
    return worst_answer(inquest.answers.at(each)).passed() && inquiry.is_present(each.first) &&
           inquiry.is_present(each.second);
  };
  std::vector<Meeting> slow;
  for (const Suspicion& suspicion : conclude(inquiry.meetings()).suspicions) {
    for (const Meeting& each : suspicion.failures) {
      if (!can_be_timed(each)) continue;
      slow.push_back(each);
      if (suspicion.scope == Scope::nic) break;  // one good time clears it
    }
  }
  const auto fast = std::ranges::find_if(inquest.answers, [&](const auto& each) {
    return can_be_timed(each.first) &&
           inquiry.meetings().of(each.first.first).at(each.first.second).passed();
  });
  if (slow.empty() || fast == inquest.answers.end()) return false;
  std::vector<double> controls;
  for (int turn = 0; turn < 3; ++turn) {
    time_again(slow, inquest, inquiry, run);
    controls.push_back(time_again({fast->first}, inquest, inquiry, run).front());
  }
  std::ranges::sort(controls);
  withdraw_the_absent(inquest, inquiry, survey);
  bool changed = !can_be_timed(fast->first);
  for (const Meeting& each : slow) {
    const double best = slower_way(inquest.answers.at(each));
    const bool keeps_up = best >= inquest.slow_below.at(each.first) ||
                          (controls[1] > 0 && best >= least_share(inquest.test) * controls[1]);
    if (keeps_up && worst_answer(inquest.answers.at(each)).passed())
      inquiry.record(each, Outcome::pass);
    changed |= keeps_up || !can_be_timed(each);
  }
  return changed;
}

}  // namespace

const ProbeResult& worst_answer(const Answers& answers) {
  return std::ranges::max_element(answers, {},
                                  [](const Answer& each) {
                                    const ProbeResult& result = each.result;
                                    return std::tuple(result.result == Outcome::corrupt,
                                                      result.code == Why::packets_lost,
                                                      result.failed(), !result.passed());
                                  })
      ->result;
}

bool all_took_part(const Answers& answers) {
  return std::ranges::none_of(answers, [](const Answer& each) {
    return each.result.result == Outcome::skipped || is_own_failure(each.result);
  });
}

void hold_inquests(std::vector<Inquest>& inquests, Survey& survey, const SurveyOptions& options,
                   const Runner& run, const std::set<std::pair<End, End>>& apart) {
  std::vector<Inquiry> inquiries;
  inquiries.reserve(inquests.size());
  for (const Inquest& inquest : inquests)
    inquiries.push_back(inquiry_for(inquest, survey, options, apart));
  for (int number = 1;; ++number) {
    std::vector<std::vector<Meeting>> rounds;
    std::vector<Trial> trials;
    for (std::size_t i = 0; i < inquests.size(); ++i) {
      withdraw_the_absent(inquests[i], inquiries[i], survey);
      for (const auto& [a, b] : rounds.emplace_back(inquiries[i].next_round()))
        trials.push_back(
            {inquests[i].test, {inquests[i].end(a), inquests[i].end(b)}, inquests[i].packet});
    }
    if (trials.empty()) break;
    options.progress(
        fmt::format("{}, round {}: {} pairs", name_of(trials.back().test), number, trials.size()));
    const std::vector<Answers> answers = run(trials);
    auto next = answers.begin();
    for (std::size_t i = 0; i < inquests.size(); ++i)
      take_answers(inquests[i], inquiries[i], rounds[i], next, survey);
  }
  for (std::size_t i = 0; i < inquests.size(); ++i) {
    Inquest& inquest = inquests[i];
    withdraw_the_absent(inquest, inquiries[i], survey);
    for (int turn = 0; turn < 4 && is_timed(inquest.test); ++turn) {
      if (!acquit_the_unlucky(inquest, inquiries[i], survey, run)) break;
    }
    inquest.conclusion = conclude(inquiries[i].meetings());
    for (std::size_t member = 0; member < inquest.ends.size(); ++member) {
      if (inquest.conclusion.cleared[member]) inquest.cleared.push_back(inquest.ends[member]);
    }
  }
}

}  // namespace p2pdoctor::hosts
