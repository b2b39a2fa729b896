// The parts of `hosts`. Each has a file of its own.
#pragma once

#include "engine/hosts/hosts.hpp"
#include "engine/hosts/messages.hpp"
#include "net/star.hpp"

namespace p2pdoctor::engine {

// How long a transfer may make no progress, and a host or rank 0 may be silent.
inline probe::Seconds transfer_patience(const HostsOptions& options) {
  return probe::Seconds(options.check.timeout / 10);
}
inline probe::Seconds host_silence(const HostsOptions& options) {
  return probe::Seconds(std::max(options.check.timeout / 2, 1.0));
}

// What a host keeps to itself about one of its ports.
struct OwnPort {
  probe::LocalTask place{};  // without the task
  Part part{};               // of a NIC
  std::vector<int> gpus{};
  std::optional<Reason> why_no_gpu{};  // where a job would use one
  Variables settings{};  // that choose its routes: a pass under others does not speak for a fault
};

struct OwnHost {
  HostFacts facts{};
  std::vector<OwnPort> ports{};
};

Hello hello_from(const Machine& machine, int size);
// The supervisor and what it has proved are null on a host without GPUs.
OwnHost describe_host(const Machine& machine, const HostsOptions& options,
                      const probe::Supervisor* supervisor, const Proven* proven);

// Stores the results, and gives the rows of this host's judge over all that it has on record.
// `checked` is the report of its own check, or only the facts of a host without GPUs.
Response store_results(const Platform& platform, Report checked, const OwnHost& host,
                       const std::vector<PortResult>& results, probe::Seconds patience);

// A host's tasks that need its GPUs. Each has its intent in the journal for as long as it lasts.
class GpuTasks {
 public:
  GpuTasks(probe::Supervisor& supervisor, const Proven& proven, probe::Seconds patience);
  GpuTasks(const GpuTasks&) = delete;
  GpuTasks& operator=(const GpuTasks&) = delete;
  ~GpuTasks();

  void ask_nccl_version(Port& port, OwnPort& own);
  Answer run(const OwnPort& port, const Task& task);

 private:
  Answer exchange(const OwnPort& port, const Task& task);
  Answer run_nccl(const OwnPort& port, const Task& task);
  probe::Reply ask_ranks(std::string_view job, const OwnPort& port, const Task& task, int round);
  void end_trial();

  probe::Supervisor& supervisor_;
  const Proven& proven_;
  probe::Seconds patience_;
  std::optional<Reason> stopped_;
  bool has_intent_ = false;
  bool has_ranks_ = false;
};

// Does what rank 0 asks, to the end. Throws NoContact if rank 0 is lost.
Verdict take_part(const Platform& platform, const HostsOptions& options, net::Channel channel,
                  int size);

// Rank 0's part, from the first caller to the report.
Report coordinate(net::Star& star, const net::Launch& launch, const HostsOptions& options,
                  const Console& console);

}  // namespace p2pdoctor::engine
