// The paths to NICs under stress.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "checks/nic/session.hpp"

namespace p2pdoctor::rdma {
namespace {

class Load {
 public:
  Load(probe::Supervisor& supervisor, std::vector<ProvenPath> paths, double seconds)
      : supervisor_(supervisor),
        run_(supervisor.machine().stress.value()),
        paths_(std::move(paths)),
        seconds_(seconds),
        planned_(coverage()) {}

  // One intent covers it all, so that the journal does not grow with the hours.
  void run() {
    std::vector<int> gpus;
    for (const ProvenPath& path : paths_) add_once(gpus, path.id.gpu);
    run_.complete = false;
    try {
      const ProbeResult last =
          supervisor_
              .run({std::string(nic_stress_test), SubjectKind::group, gpus, planned_},
                   [&] { return drive(); })
              .result;
      if (!run_.complete)
        supervisor_.machine().note("The load ended early: " + last.description() + ".");
    } catch (const probe::Stopped&) {
      record_measurements();
      throw;
    }
    record_measurements();
  }

 private:
  struct Total {
    double bytes = 0;
    double gigabytes_timed = 0;
    double seconds = 0;
    Measurement last{};
  };

  [[nodiscard]] Coverage coverage() const {
    Routes routes;
    std::vector<int> gpus;
    for (const ProvenPath& path : paths_) {
      const auto ends = supervisor_.machine().subject(path.id).parts;
      routes.insert(routes.end(), {{ends[0], ends[0], Way::host}, {ends[0], ends[1], Way::rdma}});
      gpus.push_back(path.id.gpu);
    }
    return {gpus.empty() ? 0 : supervisor_.capacity(gpus),
            seconds_,
            {},
            std::make_shared<const Routes>(std::move(routes))};
  }

  // As many as share no GPU and no NIC, starting with one that has had the least.
  std::vector<ProvenPath> next_round() {
    std::ranges::stable_sort(paths_, {}, [&](const ProvenPath& path) {
      return totals_.contains(path.id) ? totals_.at(path.id).bytes : 0;
    });
    std::vector<ProvenPath> round;
    for (const ProvenPath& path : paths_) {
      const auto shares = [&](const ProvenPath& other) {
        return other.id.gpu == path.id.gpu || other.id.nic == path.id.nic;
      };
      if (std::ranges::none_of(round, shares)) round.push_back(path);
    }
    return round;
  }

  probe::Reply drive() {
    const auto began = probe::Clock::now();
    const double before = run_.seconds;

    const auto is_new = [&](const ProvenPath& path) { return !totals_.contains(path.id); };
    while (!paths_.empty() &&
           (run_.seconds < before + seconds_ || std::ranges::any_of(paths_, is_new))) {
      if (auto ended = run_round(next_round())) return *ended;
      run_.seconds = before + probe::Seconds(probe::Clock::now() - began).count();
      supervisor_.hooks().progress(fmt::format("NICs under load, at {:.0f} of {:.0f} s; {} checked",
                                               run_.seconds, run_.planned, size_text(run_.bytes)));
    }
    run_.complete = true;
    return {.result = {.result = Outcome::pass}, .covered = coverage()};
  }

  // Gives the reply that ends the load, if any. A failure of one path only takes that path out.
  std::optional<probe::Reply> run_round(const std::vector<ProvenPath>& round) {
    probe::Request request = loop_request(supervisor_, round);
    request.seconds = std::min({0.25, seconds_, supervisor_.limits().per_probe.count() / 4});
    probe::Reply reply = supervisor_.ask(request);
    run_.bytes += reply.result.bytes;
    for (std::size_t i = 0; i < reply.measurements.size(); ++i)
      add(reply.measurements[i], totals_[round.at(i).id]);
    if (reply.result.passed()) return std::nullopt;
    const auto culprit = std::exchange(reply.culprit, {});
    if (culprit.empty() || !reply.result.failed()) return reply;
    const NicPathId id = std::ranges::find(round, culprit.front(), [](const ProvenPath& path) {
                           return path.id.gpu;
                         })->id;
    supervisor_.record(test_of(id), reply);
    std::erase_if(paths_, [&](const ProvenPath& path) { return path.id == id; });
    totals_.erase(id);
    supervisor_.retire_all();  // the other NICs may still have work in flight
    return std::nullopt;
  }

  static void add(const Measurement& measurement, Total& total) {
    const auto bytes =
        static_cast<double>(measurement.bytes.value_or(0) * measurement.samples.value_or(0));
    total.bytes += bytes;
    total.last = measurement;
    if (!measurement.value) return;
    total.gigabytes_timed += bytes / 1e9;
    total.seconds += bytes / 1e9 / *measurement.value;
  }

  [[nodiscard]] probe::Test test_of(const NicPathId& id) const {
    return {std::string(benchmark::nic_stress), SubjectKind::nic_path, {id.gpu}, planned_, id.nic};
  }

  // A run that was cut short may have seen too little to clear anything.
  void record_measurements() {
    const Coverage covered = coverage();
    for (const auto& [id, total] : totals_) {
      Measurement measurement{.test = std::string(benchmark::nic_stress),
                              .bytes = total.last.bytes,
                              .reason = total.last.reason};
      if (total.seconds > 0) measurement.value = total.gigabytes_timed / total.seconds;
      const ProbeResult whole{.result = Outcome::pass,
                              .bytes = static_cast<std::int64_t>(total.bytes)};
      const ProbeResult cut{.reason = "the load ended early", .code = Why::interrupted};
      supervisor_.record(
          test_of(id),
          {.result = run_.complete ? whole : cut, .measurement = measurement, .covered = covered});
    }
  }

  probe::Supervisor& supervisor_;
  Stress& run_;
  std::vector<ProvenPath> paths_;
  double seconds_;
  Coverage planned_;
  std::map<NicPathId, Total> totals_;
};

}  // namespace

void stress_paths(probe::Supervisor& supervisor, std::vector<ProvenPath> paths, double seconds) {
  if (!paths.empty()) Load(supervisor, std::move(paths), seconds).run();
}

}  // namespace p2pdoctor::rdma
