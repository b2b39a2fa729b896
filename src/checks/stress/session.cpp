#include "checks/stress/session.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "checks/stress/jobs.hpp"
#include "checks/stress/sharing.hpp"
#include "checks/stress/speeds.hpp"
#include "checks/stress/watch.hpp"

namespace p2pdoctor::stress {
namespace {

using Links = std::vector<PairId>;

struct Round {
  std::size_t shift;  // each GPU accesses the one this many places on
  const Benchmark* mode;
};

class Session {
 public:
  Session(probe::Supervisor& supervisor, const Plan& plan, std::vector<int> gpus,
          std::vector<Event>& xids)
      : supervisor_(supervisor),
        machine_(supervisor.machine()),
        plan_(plan),
        run_(machine_.stress.value()),
        gpus_(std::move(gpus)),
        speeds_(run_),
        xids_(xids),
        watch_(machine_, run_, gpus_, xids) {
    for (const Benchmark* mode : benchmarks_of(Series::load)) {
      for (std::size_t shift = 1; mode->between_gpus() && shift < gpus_.size(); ++shift) {
        if (links_of(shift).size() > gpus_.size()) rounds_.push_back({shift, mode});
      }
    }
    if (rounds_.empty()) rounds_.push_back({0, find_benchmark(benchmark::stress_host)});
    std::set<PairId> links;
    for (const Round& round : rounds_)
      std::ranges::copy(links_of(round.shift), std::inserter(links, links.end()));
    planned_ = coverage_of(links, plan.seconds);
  }

  // One intent covers it all, so that the journal does not grow with the hours.
  void run() {
    const probe::Test test{std::string(stress_test),
                           gpus_.size() > 1 ? SubjectKind::group : SubjectKind::gpu, gpus_,
                           planned_};
    try {
      const ProbeResult last = supervisor_.run(test, [&] { return drive(); }).result;
      if (!run_.complete) machine_.note("The load ended early: " + last.description() + ".");
    } catch (const probe::Stopped&) {
      record();
      throw;
    }
    record();
  }

 private:
  [[nodiscard]] bool is_sound(int from, int to) const {
    const probe::Progress& progress = supervisor_.progress();
    return progress.gpu_works(from) && progress.gpu_works(to) &&
           (from == to || (progress.p2p_works(from, to) && !progress.failure({to, from})));
  }

  [[nodiscard]] Links links_of(std::size_t shift) const {
    Links links;
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      for (const int to : {gpus_[i], gpus_[(i + shift) % gpus_.size()]}) {
        if (is_sound(gpus_[i], to)) add_once(links, {gpus_[i], to});
      }
    }
    return links;
  }

  [[nodiscard]] Coverage coverage_of(const std::set<PairId>& links, double seconds) const {
    Routes routes;
    for (const auto& [from, to] : links) {
      if (is_sound(from, to))
        routes.push_back(
            {machine_.id_of(from), machine_.id_of(to), from == to ? Way::host : Way::p2p});
    }
    return {supervisor_.capacity(gpus_),
            seconds,
            {},
            std::make_shared<const Routes>(std::move(routes))};
  }

  // A pass covers only what was done. A fault takes the whole run that found it to clear.
  [[nodiscard]] Coverage done() const {
    return coverage_of(driven_,
                       run_.complete ? plan_.seconds : std::min(run_.seconds, plan_.seconds));
  }

  [[nodiscard]] double elapsed() const {
    return probe::Seconds(probe::Clock::now() - began_).count();
  }
  [[nodiscard]] std::size_t step() const {
    return std::min(static_cast<std::size_t>(elapsed() / plan_.seconds * timeline_steps),
                    timeline_steps - 1);
  }

  probe::Reply drive() {
    if (auto stuck = read_counters(false)) return *stuck;
    began_ = probe::Clock::now();
    // Short enough for each round to come several times, and for Ctrl-C to find the links idle.
    const double slice = std::min(0.25, plan_.seconds / static_cast<double>(3 * rounds_.size()));
    for (std::size_t turn = 0; turn < rounds_.size() || elapsed() < plan_.seconds; ++turn) {
      const Round& round = rounds_[turn % rounds_.size()];
      const Links links = links_of(round.shift);
      if (links.empty()) return {{.reason = "no GPU is left to drive", .code = Why::after_failure}};
      if (auto ended = run_round(round, links, slice, turn < rounds_.size())) return *ended;
      if (!xids_.empty())
        return {{.reason = "the driver raised an Xid", .code = Why::after_failure}};
      supervisor_.hooks().progress(fmt::format("under load for {:.0f} of {:.0f} s; {} checked",
                                               elapsed(), plan_.seconds, size_text(run_.bytes)));
    }
    if (auto stuck = read_counters(false)) return *stuck;
    run_.complete = true;
    rates_ = watch_.rates();
    for (ErrorRate& rate : *rates_) {
      if (auto ended = rate.fails() ? trace(rate) : std::nullopt) return *ended;
    }
    return {.result = {.result = Outcome::pass, .bytes = run_.bytes}, .covered = done()};
  }

  void send_round(const Benchmark& mode, const Links& links, double seconds, bool first) {
    probe::Request request = supervisor_.request(job::round, gpus_);
    request.test = mode.name;
    request.links = links;
    request.seconds = seconds;
    request.patience = supervisor_.limits().per_probe.count();
    request.round = first ? job::each_alone_first : 0;
    request.over_nvlink = gpus_.size() > 1 && std::ranges::none_of(machine_.pairs, &Pair::on_pcie);
    supervisor_.send(probe::role::cuda, request);
  }

  // The worker times each copy out. This is for a worker that is itself stuck.
  probe::Reply receive_round() {
    return supervisor_.receive(probe::role::cuda, supervisor_.limits().start_up());
  }

  // Gives the reply that ends the run, if any. Wrong data only takes its link out.
  std::optional<probe::Reply> run_round(const Round& round, const Links& links, double seconds,
                                        bool first) {
    send_round(*round.mode, links, seconds, first);
    if (elapsed() >= next_reading_) {
      if (auto stuck = read_counters(!first || round.shift != rounds_.front().shift)) return stuck;
    }
    probe::Reply reply = receive_round();
    const std::vector<int> sharers = count_sharers(machine_, links, round.mode->reads);
    for (std::size_t i = 0; i < reply.measurements.size(); ++i)
      speeds_.add(links.at(i), round.mode->name, reply.measurements[i], sharers.at(i), step());
    run_.seconds = elapsed();
    driven_.insert(links.begin(), links.end());
    if (reply.result.passed()) return std::nullopt;
    if (reply.result.result != Outcome::corrupt || reply.culprit.empty()) return reply;
    supervisor_.record(
        Speeds::test_of({reply.culprit.front(), reply.culprit.back()}, round.mode->name, planned_),
        {reply.result});
    return std::nullopt;
  }

  std::optional<probe::Reply> read_counters(bool under_load) {
    probe::Request request = supervisor_.request(job::take_readings, {});
    for (const int gpu : gpus_) add_once(request.words, machine_.gpu(gpu).bus_id.value().text());
    supervisor_.send(probe::role::nvml, request);
    probe::Reply reply = supervisor_.receive(probe::role::nvml, supervisor_.limits().start_up());
    if (reply.result.result == Outcome::hang) return reply;
    if (reply.readings.empty())
      machine_.note(
          "NVML gave no readings, so replays, NVLink errors and heat under load are unknown.");
    std::ranges::move(plan_.read_bridges(machine_), std::back_inserter(reply.readings));
    watch_.take(reply.readings, elapsed(), step(), under_load);
    for (const ErrorRate& rate : watch_.rates()) {
      if (rate.fails() && stored_.insert({rate.gpu, rate.counter}).second) record(rate, planned_);
    }
    next_reading_ = elapsed() + std::min(1.0, plan_.seconds / timeline_steps);
    return std::nullopt;
  }

  // Drives each of the GPU's links alone. The counter is one pair's if it climbs on no other.
  std::optional<probe::Reply> trace(ErrorRate& rate) {
    std::vector<int> climbing;
    for (const int peer : gpus_) {
      if (!is_sound(rate.gpu, peer)) continue;
      const std::int64_t before = watch_.count_of(rate);
      send_round(*find_benchmark(benchmark::stress_write), {{rate.gpu, peer}}, 0.1, false);
      if (probe::Reply reply = receive_round(); !reply.result.passed()) return reply;
      if (auto stuck = read_counters(false)) return stuck;
      if (watch_.count_of(rate) > before) climbing.push_back(peer);
    }
    if (climbing.size() == 1 && climbing.front() != rate.gpu) rate.peer = climbing.front();
    return std::nullopt;
  }

  void record(const ErrorRate& rate, const Coverage& covered) {
    probe::Reply reply{.result = {.result = Outcome::pass}, .errors = rate};
    if (rate.peer) reply.culprit = {rate.gpu, *rate.peer};
    supervisor_.record({test_name(rate.counter), SubjectKind::gpu, {rate.gpu}, covered}, reply);
  }

  void record() {
    const Coverage covered = done();
    speeds_.record(supervisor_, covered);
    for (const ErrorRate& rate : rates_.value_or(watch_.rates())) {
      // Without its last reading, a counter has not passed.
      if (run_.complete || rate.warns()) record(rate, rate.fails() ? planned_ : covered);
    }
  }

  probe::Supervisor& supervisor_;
  Machine& machine_;
  const Plan& plan_;
  Stress& run_;
  std::vector<int> gpus_;
  std::vector<Round> rounds_;
  Coverage planned_;
  std::set<PairId> driven_;
  std::set<std::pair<int, Counter>> stored_;  // the counters whose failure is on disk
  Speeds speeds_;
  const std::vector<Event>& xids_;
  Watch watch_;
  std::optional<std::vector<ErrorRate>> rates_;  // before any tracing added to them
  probe::Clock::time_point began_ = probe::Clock::now();
  double next_reading_ = 0;
};

}  // namespace

void run(probe::Supervisor& supervisor, probe::Load allowed, const Plan& plan,
         std::vector<Event>& xids) {
  std::vector<int> gpus = supervisor.machine().gpus_in_scope();
  std::erase_if(gpus, [&](int gpu) { return !supervisor.progress().gpu_works(gpu); });
  if (gpus.empty())
    return supervisor.machine().note("Nothing was put under load: no GPU has passed.");
  if (allowed < probe::Load::several_links)
    return supervisor.machine().note(
        "The load was held back, as an earlier test ended with the machine down" +
        advice_for(Why::marked) + ".");
  Session(supervisor, plan, std::move(gpus), xids).run();
}

}  // namespace p2pdoctor::stress
