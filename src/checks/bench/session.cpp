#include "checks/bench/session.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace p2pdoctor::bench {
namespace {

using Members = std::vector<int>;  // the subject, and then the GPUs that take part

SubjectKind subject_kind(const Benchmark& which, const Members& members) {
  return which.shape == Shape::pair ? SubjectKind::pair
         : members.size() == 1      ? SubjectKind::gpu
                                    : SubjectKind::group;
}

class Session {
 public:
  Session(probe::Supervisor& supervisor, probe::Load allowed, const Benchmark& which)
      : supervisor_(supervisor),
        machine_(supervisor.machine()),
        progress_(supervisor.progress()),
        allowed_(allowed),
        which_(which) {}

  // Returns whether that size fitted in memory.
  bool run_from(int subject, std::int64_t bytes) {
    if (which_.shape != Shape::pair) return run_group(subject, bytes);
    bool fitted = true;
    for (const int peer : machine_.gpus_in_scope()) fitted &= run_pair(subject, peer, bytes);
    return fitted;
  }

  bool run_pair(int from, int to, std::int64_t bytes) {
    if (usable(from, to)) return run_cell({from, to}, bytes);
    const ProbeResult* failure = progress_.failure({from, to});
    if (failure || progress_.p2p_works(from, to)) {
      const std::string why = failure ? failure->description() : "the other direction did not pass";
      probe::Reply gap{{.reason = why, .code = Why::after_failure}};
      gap.measurement = labelled({.reason = why}, {from, to});
      supervisor_.record({which_.name, SubjectKind::pair, {from, to}, {bytes}}, gap);
    }
    return true;
  }

  bool run_group(int subject, std::int64_t bytes) {
    const Members members = members_around(subject);
    const bool ready =
        progress_.gpu_works(subject) && (members.size() > 1 || !which_.between_gpus());
    return !ready || run_cell(members, bytes);
  }

 private:
  [[nodiscard]] bool usable(int from, int to) const {
    const auto ready = [&](int a, int b) {
      return progress_.p2p_works(a, b) ||
             (which_.staged && progress_.passed({a, b}, Probe::staged_copy));
    };
    return progress_.gpu_works(from) && progress_.gpu_works(to) && ready(from, to) &&
           (!which_.two_way || ready(to, from));
  }

  [[nodiscard]] Members members_around(int subject) const {
    constexpr std::size_t most_pcie_peers = 8;
    Members members{subject};
    for (const int other : machine_.gpus_in_scope()) {
      if (other == subject) continue;
      if (which_.shape == Shape::all_host && progress_.gpu_works(other)) members.push_back(other);
      if (!which_.between_gpus() || !usable(subject, other) || !usable(other, subject)) continue;
      if (members.size() <= most_pcie_peers || !machine_.pair(subject, other)->on_pcie())
        members.push_back(other);
    }
    return members;
  }

  [[nodiscard]] Measurement labelled(Measurement measurement, const Members& members) const {
    measurement.test = which_.name;
    measurement.unit = which_.unit();
    measurement.from = members.front();
    if (which_.shape == Shape::pair) measurement.to = members.back();
    return measurement;
  }

  bool is_gated(SubjectKind kind) {
    const probe::Load load = kind == SubjectKind::group       ? probe::Load::several_links
                             : which_.series == Series::quick ? probe::Load::quick
                                                              : probe::Load::one_link;
    if (load > allowed_) {
      machine_.note("Benchmarks were held back, as an earlier test ended with the machine down" +
                    advice_for(Why::marked) + ".");
    }
    return load > allowed_;
  }

  [[nodiscard]] probe::Request request_for(const Members& members, std::int64_t bytes) const {
    probe::Request request = supervisor_.request(probe::job::size_up, members);
    request.test = which_.name;
    request.bytes = bytes;
    request.over_nvlink = which_.between_gpus() && !which_.staged &&
                          !machine_.pair(members[0], members[1])->on_pcie();
    const Gpu& gpu = machine_.gpu(members.front());
    const bool loads_the_link =
        which_.shape != Shape::local && which_.is_bandwidth() && !request.over_nvlink;
    if (loads_the_link && !gpu.link_under_load.width.known() && gpu.link.width.known())
      request.link_to_read = gpu.bus_id;
    return request;
  }

  bool run_cell(const Members& members, std::int64_t bytes) {
    const SubjectKind kind = subject_kind(which_, members);
    if (is_gated(kind)) return true;
    supervisor_.hooks().progress(
        fmt::format("measuring {} on GPU {}", which_.name, members.front()));
    if (which_.series != Series::quick) supervisor_.use_many_queues();
    probe::Request request = request_for(members, bytes);
    // The size comes first, since a test that hangs cannot say how much it tried.
    const probe::Reply sized = supervisor_.ask(request);
    if (which_.series == Series::sweep && sized.result.passed() && sized.size != bytes)
      return false;
    request.job = probe::job::measure;
    supervisor_.run({which_.name, kind, members, {sized.size}}, [&] {
      probe::Reply reply = sized.result.passed() ? supervisor_.ask(request) : sized;
      reply.result.name = which_.name;
      reply.measurement = labelled(
          reply.measurement.value_or(Measurement{.reason = reply.result.description()}), members);
      if (reply.link.width.known()) machine_.gpu(members.front()).link_under_load = reply.link;
      return reply;
    });
    return true;
  }

  probe::Supervisor& supervisor_;
  Machine& machine_;
  const probe::Progress& progress_;
  probe::Load allowed_;
  const Benchmark& which_;
};

}  // namespace

void measure(probe::Supervisor& supervisor, probe::Load allowed, const Plan& plan) {
  const auto scope = supervisor.machine().gpus_in_scope();
  for (const Benchmark* which : plan.cases) {
    if (!plan.sweep) {
      for (const int subject : scope)
        Session(supervisor, allowed, *which).run_from(subject, plan.bytes);
    } else if (const Benchmark* swept = sweep_of(*which); swept && !scope.empty()) {
      Session session(supervisor, allowed, *swept);
      const std::int64_t most = plan.bytes > 0 ? plan.bytes : 256 << 20;
      for (std::int64_t bytes = 4096; bytes <= most && session.run_from(scope.front(), bytes);)
        bytes *= 4;
    }
  }
}

void measure_quickly(probe::Supervisor& supervisor) {
  for (const Benchmark* which : benchmarks_of(Series::quick)) {
    for (const int subject : supervisor.machine().gpus_in_scope()) {
      Session(supervisor, probe::Load::quick, *which).run_from(subject, 0);
      // In loopback every measurement would be the same GPU's.
      if (supervisor.machine().source == Source::loopback) break;
    }
  }
}

bool can_measure(const Benchmark& which) {
  return has(std::array{Series::listed, Series::quick, Series::sweep}, which.series);
}

void measure_one(probe::Supervisor& supervisor, probe::Load allowed, const Benchmark& which,
                 const std::vector<int>& gpus, std::int64_t bytes) {
  Session session(supervisor, allowed, which);
  if (which.shape == Shape::pair) {
    session.run_pair(gpus.front(), gpus.back(), bytes);
  } else {
    session.run_group(gpus.front(), bytes);
  }
}

void repeat_benchmark(probe::Supervisor& supervisor, probe::Load allowed, const probe::Test& test) {
  const Benchmark* which = find_benchmark(test.name);
  if (which && can_measure(*which) && which->series != Series::quick)
    measure_one(supervisor, allowed, *which, test.gpus, test.covered.bytes);
}

}  // namespace p2pdoctor::bench
