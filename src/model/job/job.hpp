#pragma once

// What a job's log shows, summed up over its ranks and hosts.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fact.hpp"

namespace p2pdoctor {

template <class T>
void insert_sorted(std::vector<T>& list, const T& value) {
  const auto place = std::ranges::lower_bound(list, value);
  if (place == list.end() || *place != value) list.insert(place, value);
}

enum class MatchKind {
  other,  // of a later release
  // Each of these names its cause.
  duplicate_gpu,
  gpu_memory_full,
  pinned_memory_full,
  host_memory_full,
  no_interface,
  cannot_connect,
  no_rendezvous,
  collectives_differ,
  nccl_versions_differ,
  nccl_lacks_symbol,
  nccl_lacks_kernel,
  nccl_too_new,
  nic_bad_address,  // the NIC cannot register a buffer: EFAULT
  nic_no_memory,    // ENOMEM
  memlock_refusal,  // and the tool says that there is a limit
  nic_protection,   // a completion that says the NIC could not reach the buffer
  nic_no_answer,    // its retries ran out
  nic_no_route,     // a queue pair cannot be connected
  nic_port_unusable,
  imex_failed,
  logged_event,  // an event has the details
  // A rank is gone.
  exception,
  crash,
  first_exit,  // the launcher's "root cause"
  killed,
  absent,  // the others say who did not come
  never_came,
  // These follow from something else.
  stopped_by_launcher,
  peer_gone,
  wrong_message_size,
  system_error,
  cuda_error,
  usage_error,
  internal_error,
  bus_error,
  rdma_error,
  nic_not_registered,  // for no reason that is given
  nic_no_queue,
  nic_flushed,
  cumem_not_permitted,
  zero_parameters,  // DDP's first exchange gave nothing
  // No failure in themselves.
  nccl_overasks_shared_memory,
  far_from_gpu,
  oom_killer,
  p2p_off_helps,
  p2p_off_fails,
  dcgm_link_down,
  dcgm_memory,
  dcgm_replays,
  peermem_not_found,  // by a program that looked for it
  peermem_unlisted,
  peermem_listed,
  memlock_limited,
  memlock_unlimited,
  vmm_in_use,
  gdr_not_offered,
  gdr_too_far,
  gdr_in_use,
  gdr_unused,  // on a channel between hosts
  nic_port_error,
  nic_port_returned,
  no_rdma_device,
  inconclusive,  // a tool's summary is not "fine", and says no more
};
constexpr auto enum_names(MatchKind /*unused*/) {
  return std::array{"other",
                    "duplicate-gpu",
                    "gpu-memory-full",
                    "pinned-memory-full",
                    "host-memory-full",
                    "no-interface",
                    "cannot-connect",
                    "no-rendezvous",
                    "collectives-differ",
                    "nccl-versions-differ",
                    "nccl-lacks-symbol",
                    "nccl-lacks-kernel",
                    "nccl-too-new",
                    "nic-bad-address",
                    "nic-no-memory",
                    "memlock-refusal",
                    "nic-protection",
                    "nic-no-answer",
                    "nic-no-route",
                    "nic-port-unusable",
                    "imex-failed",
                    "logged-event",
                    "exception",
                    "crash",
                    "first-exit",
                    "killed",
                    "absent",
                    "never-came",
                    "stopped-by-launcher",
                    "peer-gone",
                    "wrong-message-size",
                    "system-error",
                    "cuda-error",
                    "usage-error",
                    "internal-error",
                    "bus-error",
                    "rdma-error",
                    "nic-not-registered",
                    "nic-no-queue",
                    "nic-flushed",
                    "cumem-not-permitted",
                    "zero-parameters",
                    "nccl-overasks-shared-memory",
                    "far-from-gpu",
                    "oom-killer",
                    "p2p-off-helps",
                    "p2p-off-fails",
                    "dcgm-link-down",
                    "dcgm-memory",
                    "dcgm-replays",
                    "peermem-not-found",
                    "peermem-unlisted",
                    "peermem-listed",
                    "memlock-limited",
                    "memlock-unlimited",
                    "vmm-in-use",
                    "gdr-not-offered",
                    "gdr-too-far",
                    "gdr-in-use",
                    "gdr-unused",
                    "nic-port-error",
                    "nic-port-returned",
                    "no-rdma-device",
                    "inconclusive"};
}

// All lines of one kind. The first is quoted.
struct LogMatch {
  MatchKind kind = MatchKind::other;
  Evidence evidence{};
  std::vector<int> ranks{};  // that it is about, sorted
  std::vector<std::string> hosts{};

  [[nodiscard]] bool names_a_cause() const {
    return kind >= MatchKind::duplicate_gpu && kind <= MatchKind::logged_event;
  }
  void fields(auto& field) {
    field("kind", kind);
    field("evidence", evidence);
    field("ranks", ranks);
    field("hosts", hosts);
  }
};

// The ranks that timed out in the same collective.
struct Wait {
  std::int64_t sequence = 0;  // 0 where the log does not say
  std::string operation{};
  std::optional<std::int64_t> elements{};  // where all ranks must give the same number
  std::vector<int> ranks{};
  Evidence evidence{};

  void fields(auto& field) {
    field("sequence", sequence);
    field("operation", operation);
    field("elements", elements);
    field("ranks", ranks);
    field("evidence", evidence);
  }
};

// The ranks of a process group that had got equally far when the job stopped.
struct RankProgress {
  std::string group{};
  std::int64_t enqueued = 0;
  std::int64_t completed = 0;
  std::vector<int> ranks{};
  Evidence evidence{};

  void fields(auto& field) {
    field("group", group);
    field("enqueued", enqueued);
    field("completed", completed);
    field("ranks", ranks);
    field("evidence", evidence);
  }
};

struct JobHost {
  std::string name{};
  std::vector<int> ranks{};

  void fields(auto& field) {
    field("name", name);
    field("ranks", ranks);
  }
};

struct Job {
  std::optional<Evidence> first_failure{};
  int size = 0;  // in ranks; at least one more than the highest that shows
  bool size_is_stated = false;
  std::vector<LogMatch> signs{};
  std::vector<Wait> waits{};
  std::vector<RankProgress> headway{};
  std::vector<JobHost> hosts{};

  [[nodiscard]] const LogMatch* sign(MatchKind kind) const {
    const auto found = std::ranges::find(signs, kind, &LogMatch::kind);
    return found == signs.end() ? nullptr : &*found;
  }
  void fields(auto& field) {
    field("first_failure", first_failure);
    field("size", size);
    field("size_is_stated", size_is_stated);
    field("signs", signs);
    field("waits", waits);
    field("headway", headway);
    field("hosts", hosts);
  }
};

}  // namespace p2pdoctor
