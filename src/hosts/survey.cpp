// The order of the tests. Each takes only the ports that the one before has cleared.

#include "hosts/survey.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace p2pdoctor::hosts {
namespace {

class Campaign {
 public:
  Campaign(Survey& survey, const SurveyOptions& options, const Runner& run)
      : survey_(survey), options_(options), try_(run), watch_(survey) {}

  void run() {
    match_rails(survey_);
    useless_ = compare_facts(survey_, try_);
    std::vector<Inquest> transfers = on_rails(PortKind::interface, NetTest::tcp);
    std::ranges::move(on_rails(PortKind::nic, NetTest::rdma), std::back_inserter(transfers));
    test_transfers(transfers);
    std::vector<Inquest> by_rdma = after(transfers, NetTest::rdma, NetTest::rdma_speed);
    try_across_rails(by_rdma);
    // Beside RDMA a job uses TCP only to start, and its speed does not matter.
    hold(by_rdma.empty() ? after(transfers, NetTest::tcp, NetTest::tcp_speed) : std::move(by_rdma));

    std::vector<Inquest> from_gpus = after(transfers, NetTest::rdma, NetTest::gpu_memory);
    std::erase_if(from_gpus, [&](const Inquest& inquest) {
      return std::ranges::none_of(inquest.ends,
                                  [&](const End& end) { return survey_.port(end).has_gpu; });
    });
    hold(std::move(from_gpus));
    hold(on_rails(PortKind::nvlink, NetTest::nvlink));
    test_nccl();
    watch_.blame_unexplained_wrong_data();
  }

 private:
  [[nodiscard]] std::vector<Inquest> on_rails(PortKind kind, NetTest test) const {
    std::vector<Inquest> inquests;
    for (const Rail& rail : survey_.rails) {
      if (rail.kind != kind) continue;
      Inquest& inquest = inquests.emplace_back(Inquest{test, rail.name, rail.ends});
      std::erase_if(inquest.ends, [&](const End& end) { return useless_.contains(end); });
    }
    return inquests;
  }

  [[nodiscard]] static std::vector<Inquest> after(const std::vector<Inquest>& earlier,
                                                  NetTest passed, NetTest test) {
    std::vector<Inquest> inquests;
    for (const Inquest& inquest : earlier) {
      if (inquest.test == passed && !inquest.cleared.empty())
        inquests.push_back({test, inquest.rail, inquest.cleared});
    }
    return inquests;
  }

  void hold(std::vector<Inquest>&& inquests) { hold(inquests); }
  void hold(std::vector<Inquest>& inquests) {
    hold_inquests(inquests, survey_, options_, run_, apart_);
    for (Inquest& inquest : inquests) {
      // Where most are slower than some, those few have better hardware.
      if (!is_timed(inquest.test) || inquest.cleared.empty() ||
          inquest.cleared.size() * 2 >= inquest.ends.size())
        continue;
      std::vector<Inquest> again{{inquest.test, inquest.rail, inquest.ends, 1}};
      hold_inquests(again, survey_, options_, run_, apart_);
      inquest = std::move(again.front());
    }
    record_inquests(inquests, survey_, try_);
    for (const Inquest& inquest : inquests) {
      for (const Suspicion& suspicion : inquest.conclusion.suspicions) {
        for (const auto& [a, b] :
             is_timed(inquest.test) ? std::vector<Meeting>{} : suspicion.failures)
          apart_.emplace(inquest.end(a), inquest.end(b));
      }
    }
  }

  // The smallest MTU, or 0 if all have the same.
  [[nodiscard]] int packet_for(const std::vector<End>& ends) const {
    std::set<int> mtus;
    for (const End& end : ends) mtus.insert(survey_.port(end).mtu);
    return mtus.size() < 2 ? 0 : *mtus.begin();
  }

  // A pass with a partner whose MTU is smaller clears no port of losing large packets. So all meet
  // at the smallest size, and then those that can take more meet again among themselves.
  void test_transfers(std::vector<Inquest>& inquests) {
    for (Inquest& inquest : inquests) inquest.packet = packet_for(inquest.ends);
    hold(inquests);
    for (Inquest& whole : inquests) {
      for (int packet = whole.packet; packet > 0;) {
        std::vector<End> ends = whole.cleared;
        std::erase_if(ends, [&](const End& end) { return survey_.port(end).mtu <= packet; });
        if (ends.size() < 2) break;
        const std::string name = fmt::format("{} above MTU {}", whole.rail, packet);
        packet = packet_for(ends);
        std::vector<Inquest> larger{{whole.test, name, ends, whole.quartile, packet}};
        hold(larger);
        std::erase_if(whole.cleared, [&](const End& end) {
          return has(ends, end) && !has(larger.front().cleared, end);
        });
      }
    }
  }

  void try_across_rails(const std::vector<Inquest>& rails) {
    if (rails.size() < 2) return;
    const Trial trial{NetTest::rdma, {rails[0].ends.front(), rails[1].ends.back()}};
    if (trial.ends[0].host == trial.ends[1].host) return;
    const Answers answers = run_({trial}).front();
    if (!all_took_part(answers) || worst_answer(answers).result == Outcome::corrupt ||
        worst_answer(answers).passed())
      return;
    survey_.notes.push_back(fmt::format(
        "{} of {} did not reach {} of {}. If the rails are not joined, jobs need NCCL_CROSS_NIC=0.",
        survey_.port(trial.ends[0]).name, survey_.name(trial.ends[0]),
        survey_.port(trial.ends[1]).name, survey_.name(trial.ends[1])));
  }

  // NCCL takes every rail, and would wait long on one that is known to fail.
  void test_nccl() {
    std::vector<Inquest> inquests = on_rails(PortKind::nccl, NetTest::nccl);
    if (inquests.empty()) return;
    std::set<std::string> troubled;
    for (const Blame& blame : survey_.blames) {
      if (blame.cause != "nic-slow" && blame.cause != "nccl-version" && !blame.only_warns)
        troubled.insert(blame.hosts.begin(), blame.hosts.end());
    }
    std::erase_if(inquests.front().ends, [&](const End& end) {
      if (!troubled.contains(survey_.name(end))) return false;
      survey_.skip(end, NetTest::nccl, {Why::after_failure, "a transfer of its host had failed"});
      return true;
    });
    const std::size_t blames = survey_.blames.size();
    hold(inquests);
    Trial together{NetTest::nccl, inquests.front().cleared};
    std::erase_if(together.ends,
                  [&](const End& end) { return !survey_.hosts[end.host].takes_part(); });
    const bool paths_fail = std::ranges::any_of(
        survey_.blames.begin() + static_cast<std::ptrdiff_t>(blames), survey_.blames.end(),
        [](const Blame& blame) { return !blame.excludes(); });
    if (together.ends.size() < 3 || paths_fail) return;
    options_.progress("NCCL among " + count_of(together.ends.size(), "host"));
    const Answers answers = run_({together}).front();
    const ProbeResult& worst = worst_answer(answers);
    if (worst.passed()) return;
    for (const End& end : together.ends)
      survey_.skip(end, NetTest::nccl, {Why::uncovered, "the all-reduce among all did not pass"});
    if (!all_took_part(answers)) return;
    survey_.blames.push_back(
        {Scope::rail, cause_of(NetTest::nccl, worst, Scope::rail), survey_.names(together.ends),
         "NCCL passes in pairs, and among all hosts it " +
             (worst.result == Outcome::corrupt ? "delivers wrong data" : worst.reason)});
  }

  Survey& survey_;
  const SurveyOptions& options_;
  const Runner& try_;  // for settings that no job uses, whose failures count against nobody
  Watch watch_;
  const Runner run_ = [this](const std::vector<Trial>& trials) {
    std::vector<Answers> answers = try_(trials);
    for (std::size_t i = 0; i < trials.size(); ++i) watch_.see(trials[i], answers[i]);
    return answers;
  };
  std::set<End> useless_;
  std::set<std::pair<End, End>> apart_;
};

std::string state_of_port(const Survey& survey, const End& end) {
  std::string state = "none";
  for (const PortResult& result : survey.hosts[end.host].results) {
    if (result.port == end.port && state != "unknown")
      state = result.probe.passed() ? "ok" : "unknown";
  }
  return survey.blamed.contains(end) ? "problem" : state;
}

}  // namespace

std::vector<std::string> Survey::names(const std::vector<End>& ends) const {
  std::vector<std::string> all;
  all.reserve(ends.size());
  for (const End& end : ends) all.push_back(name(end));
  return all;
}

void Survey::add_result(const End& end, PortResult result) {
  std::vector<PortResult>& results = hosts.at(end.host).results;
  std::erase_if(results, [&](const PortResult& old) {
    return old.test == result.test && old.port == result.port;
  });
  results.push_back(std::move(result));
}

void Survey::skip(const End& end, NetTest test, const Reason& reason) {
  if (hosts.at(end.host).failed) return;  // its fault says more
  // No job could use it either, or it is beyond us: a limit, and no gap.
  if (reason.code == Why::not_offered)
    return add_once(hosts.at(end.host).notes, "Its NICs were not tested: " + reason.detail + ".");
  add_result(end, {test, end.port, {.reason = reason.detail, .code = reason.code}});
}

void run_survey(Survey& survey, const SurveyOptions& options, const Runner& run) {
  Campaign(survey, options, run).run();
}

Network network_of(const Survey& survey) {
  Network network{.pairs_tested = std::ssize(survey.pairs_tested)};
  for (const Host& host : survey.hosts) network.hosts.push_back({host.name, host.rank, host.lost});
  for (const Rail& rail : survey.rails) {
    auto column = std::ranges::find(network.rails, rail.name, &RailRow::name);
    if (column == network.rails.end()) column = network.rails.insert(column, {rail.name});
    if (survey.speeds.contains(rail.name)) column->speed = survey.speeds.at(rail.name);
    for (HostRow& row : network.hosts) row.rails.resize(network.rails.size(), "none");
    for (const End& end : rail.ends)
      network.hosts[end.host].rails[static_cast<std::size_t>(column - network.rails.begin())] =
          state_of_port(survey, end);
  }
  return network;
}

}  // namespace p2pdoctor::hosts
