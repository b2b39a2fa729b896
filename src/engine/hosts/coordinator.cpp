// Rank 0's part: it gathers the hosts, hands out the survey's trials, and makes the report.

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/hostlist.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "diagnose/diagnose.hpp"
#include "engine/hosts/parts.hpp"
#include "hosts/verdicts.hpp"
#include "hosts/waves.hpp"
#include "net/crypto.hpp"

namespace p2pdoctor::engine {
namespace {

// A name goes into a hostlist, and that into a shell.
std::string plain_name(std::string name) {
  name.resize(std::min<std::size_t>(name.size(), 253));
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '.'; }, '_');
  return name.empty() ? "_" : name;
}

Stage last_stage_of(NetTest test) {
  if (test == NetTest::tcp || test == NetTest::tcp_speed) return Stage::connect;
  return test == NetTest::nccl ? Stage::send : Stage::check;
}

class Coordinator {
 public:
  Coordinator(net::Star& star, const net::Launch& launch, const HostsOptions& options,
              const Console& console)
      : star_(star), launch_(launch), options_(options), console_(console) {}

  Report run() {
    admit_hosts();
    std::vector<std::string> gaps;
    try {
      hear_facts();
      hosts::run_survey(survey_, {options_.all_pairs, std::random_device()(), console_.progress},
                        [&](const auto& trials) { return run_trials(trials); });
    } catch (const probe::Stopped& stopped) {
      gaps.emplace_back(stopped.what());
    }
    std::map<std::size_t, Response> stored;
    try {
      stored = have_results_stored();
    } catch (const probe::Stopped& stopped) {
      add_once(gaps, std::string(stopped.what()));
    }
    Report report{.recognised = {network_format}};
    Machine& machine = report.machine;
    machine.source = Source::text;
    machine.time = utc_now();
    machine.network = hosts::network_of(survey_);
    machine.network->gaps = std::move(gaps);
    std::map<std::string, std::vector<std::string>> notes;
    for (std::size_t i = 0; i < survey_.hosts.size(); ++i) {
      machine.network->hosts[i].rows = std::move(stored[i].rows);
      for (const auto* list : {&survey_.hosts[i].notes, &stored[i].notes}) {
        for (const std::string& note : *list) notes[note].push_back(survey_.hosts[i].name);
      }
    }
    machine.blames = std::move(survey_.blames);
    machine.notes = std::move(survey_.notes);
    for (const auto& [note, names] : notes)
      machine.notes.push_back(to_hostlist(names, 40) + ": " + note);
    Summary& summary = report.summary = hosts::join_verdicts(machine);
    diagnose::diagnose(report);
    if (summary.verdict() == Verdict::problem && !report.findings.empty())
      std::tie(summary.cause, summary.confidence) =
          std::tie(report.findings.front().cause, report.findings.front().confidence);
    return report;
  }

 private:
  [[nodiscard]] bool is_past_deadline() const {
    return options_.check.deadline > 0 &&
           net::Clock::now() - began_ > net::Seconds(options_.check.deadline);
  }

  void greet(hosts::Host& host, std::set<std::pair<std::string, std::string>>& seen) {
    const auto message = star_.take(host.rank);
    const Hello hello = message ? message_from<Hello>(*message) : Hello{};
    if (!message)
      throw InputError(star_.why_lost(host.rank).empty() ? "it did not say who it is"
                                                         : star_.why_lost(host.rank));
    host.name = plain_name(hello.name);
    host.machine = hello.machine;
    if (hello.protocol != hosts_protocol)
      throw InputError(fmt::format("its p2pdoctor speaks protocol {}, and rank 0's speaks {}",
                                   hello.protocol, hosts_protocol));
    if (hello.size != launch_.size)
      throw InputError(
          fmt::format("it counts {} hosts, and rank 0 counts {}", hello.size, launch_.size));
    if (!seen.emplace(host.name, host.machine).second) host.rank = -1;
  }

  void admit_hosts() {
    auto last = net::Clock::now();
    for (std::size_t joined = 0; !probe::Interruption::requested(); star_.turn()) {
      if (std::exchange(joined, star_.joined()) != star_.joined()) {
        last = net::Clock::now();
        console_.progress(fmt::format("{} of {} hosts have joined", joined, launch_.size));
      }
      if (std::cmp_equal(joined, launch_.size) ||
          net::Clock::now() - last > net::Seconds(options_.wait) || is_past_deadline())
        break;
    }
    star_.stop_listening();
    if (star_.strangers() > 0)
      survey_.notes.push_back(fmt::format("{} did not prove the key, and got nothing.",
                                          count_of(star_.strangers(), "connection")));
    const auto until = probe::after(probe::Seconds(options_.check.timeout));
    std::set<std::pair<std::string, std::string>> seen;
    for (int rank = 0; rank < launch_.size; ++rank) {
      hosts::Host host{{}, rank};
      if (!launch_.names.empty())
        host.name = plain_name(launch_.names[static_cast<std::size_t>(rank)]);
      try {
        if (!star_.has_joined(rank)) throw InputError("did not join");
        while (!star_.has_spoken(rank) && star_.why_lost(rank).empty() &&
               probe::Clock::now() < until)
          star_.turn();
        greet(host, seen);
      } catch (const InputError& trouble) {
        host.lost = trouble.what();
      }
      if (host.rank < 0) {
        add_once(
            survey_.notes,
            std::string("Some hosts ran several processes, and only the first of each took part."));
      } else {
        survey_.hosts.push_back(std::move(host));
      }
    }
    tell_namesakes_apart();
  }

  void tell_namesakes_apart() {
    std::map<std::string, int> counts;
    for (const hosts::Host& host : survey_.hosts) ++counts[host.name];
    for (hosts::Host& host : survey_.hosts) {
      if (host.name.empty() || counts[host.name] == 1) continue;
      add_once(survey_.notes, "Several hosts are called " + host.name +
                                  ", so their ranks were added. Name each in P2PDOCTOR_HOST.");
      host.name += fmt::format("-rank{}", host.rank);
    }
  }

  // A host that does not answer is lost.
  std::map<std::size_t, Response> ask(const std::map<std::size_t, Instruction>& instructions,
                                      double timeouts) {
    std::set<std::size_t> awaited;
    for (const auto& [index, instruction] : instructions) {
      if (!survey_.hosts[index].lost.empty()) continue;
      star_.send(survey_.hosts[index].rank, text_of(instruction));
      awaited.insert(index);
    }
    const probe::Seconds limit(timeouts * options_.check.timeout);
    std::map<std::size_t, Response> responses;
    for (const auto until = probe::after(limit); !awaited.empty();) {
      if (probe::Interruption::requested())
        throw probe::Stopped(Why::interrupted, "it was interrupted");
      star_.turn();
      std::erase_if(awaited, [&](std::size_t index) {
        hosts::Host& host = survey_.hosts[index];
        try {
          if (const auto message = star_.take(host.rank)) {
            responses[index] = message_from<Response>(*message);
            if (responses[index].answers.size() == instructions.at(index).tasks.size()) return true;
            throw InputError("its answer did not fit the question");
          }
          if (probe::Clock::now() > until)
            throw InputError(fmt::format("it gave no answer in {:g} s", limit.count()));
        } catch (const InputError& trouble) {
          responses.erase(index);
          star_.drop(host.rank, trouble.what());
        }
        if (!star_.why_lost(host.rank).empty())
          host.lost = "was lost: " + star_.why_lost(host.rank);
        return !host.lost.empty();
      });
    }
    return responses;
  }

  void hear_facts() {
    console_.progress("each host checks itself");
    std::map<std::size_t, Instruction> instructions;
    for (std::size_t i = 0; i < survey_.hosts.size(); ++i) instructions[i] = {Errand::describe};
    for (auto& [index, response] : ask(instructions, 30)) {
      HostFacts& known = survey_.hosts[index];
      HostFacts told = response.facts.value_or(HostFacts{});
      std::tie(told.name, told.machine) = std::tie(known.name, known.machine);
      known = std::move(told);
    }
  }

  [[nodiscard]] std::vector<Task> tasks_of(const hosts::Trial& trial) const {
    std::vector<Task> tasks;
    const std::string token = net::random_token();
    int sides = 0;
    for (const hosts::End& end : trial.ends) {
      tasks.push_back({trial.test, Stage::offer, end.port, end.gid, trial.packet, token, sides});
      sides += std::max(survey_.port(end).ranks, 1);
    }
    for (Task& task : tasks) task.ranks = sides;
    return tasks;
  }

  void run_wave(const std::vector<hosts::Trial>& trials, const std::vector<std::size_t>& wave,
                std::vector<hosts::Answers>& answers) {
    std::map<std::size_t, std::vector<Task>> running;
    for (const std::size_t i : wave) {
      const auto is_there = [&](const hosts::End& end) {
        return survey_.hosts[end.host].takes_part();
      };
      answers[i].assign(trials[i].ends.size(), {{.code = Why::after_failure}});
      if (std::ranges::all_of(trials[i].ends, is_there)) running[i] = tasks_of(trials[i]);
    }
    while (!running.empty()) {
      std::map<std::size_t, Instruction> instructions;
      for (const auto& [i, tasks] : running) {
        for (std::size_t end = 0; end < tasks.size(); ++end)
          instructions.try_emplace(trials[i].ends[end].host, Instruction{Errand::test})
              .first->second.tasks.push_back(tasks[end]);
      }
      std::map<std::size_t, Response> responses = ask(instructions, 12);
      std::vector<std::size_t> taken(survey_.hosts.size());
      for (auto& [i, tasks] : running) {
        for (std::size_t end = 0; end < tasks.size(); ++end) {
          const std::size_t host = trials[i].ends[end].host;
          const auto rate = answers[i][end].rate;
          const auto found = responses.find(host);
          answers[i][end] = found != responses.end()
                                ? std::move(found->second.answers[taken[host]++])
                                : Answer{{.code = Why::after_failure}};
          if (rate) answers[i][end].rate = rate;
        }
        // NCCL's ranks all need what the first one says.
        for (std::size_t end = 0; end < tasks.size(); ++end) {
          tasks[end].words = answers[i][tasks[end].test == NetTest::nccl ? 0 : 1 - end].words;
          tasks[end].stage = static_cast<Stage>(static_cast<int>(tasks[end].stage) + 1);
        }
      }
      std::erase_if(running, [&](const auto& each) {
        const Task& next = each.second.front();
        return next.stage > last_stage_of(next.test) ||
               !hosts::worst_answer(answers[each.first]).passed();
      });
    }
  }

  std::vector<hosts::Answers> run_trials(const std::vector<hosts::Trial>& trials) {
    std::vector<hosts::Answers> answers(trials.size());
    for (const std::vector<std::size_t>& wave : hosts::waves_of(trials)) {
      if (is_past_deadline()) throw probe::Stopped(Why::deadline, "the deadline passed");
      run_wave(trials, wave, answers);
    }
    return answers;
  }

  std::map<std::size_t, Response> have_results_stored() {
    console_.progress("each host stores its results");
    std::map<std::size_t, Instruction> instructions;
    for (std::size_t i = 0; i < survey_.hosts.size(); ++i)
      instructions[i] = {Errand::store, {}, survey_.hosts[i].results};
    return ask(instructions, 6);
  }

  net::Star& star_;
  const net::Launch& launch_;
  const HostsOptions& options_;
  const Console& console_;
  net::Clock::time_point began_ = net::Clock::now();
  hosts::Survey survey_;
};

}  // namespace

Report coordinate(net::Star& star, const net::Launch& launch, const HostsOptions& options,
                  const Console& console) {
  return Coordinator(star, launch, options, console).run();
}

}  // namespace p2pdoctor::engine
