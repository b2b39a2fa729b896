#include "diagnose/rdma.hpp"

namespace p2pdoctor::diagnose {
namespace {

// A pass may be root's, or of a test that pins far less than a job does.
void report_live_limit(const Case& facts, Findings& out) {
  constexpr std::int64_t ample = std::int64_t{1} << 30;
  const Fact<std::int64_t>& limit = facts.machine.system.memlock_bytes;
  const bool is_low = limit.value_or(-1) >= 0 && *limit < ample;
  const std::string amount =
      limit.value_or(-1) < 0 ? "no limit" : "a limit of " + size_text(*limit);
  const NicPaths refused =
      nic_paths_where(facts, [](const NicPath& path) { return path.code == Why::memlock; });
  const NicPaths used =
      nic_paths_where(facts, [](const NicPath& path) { return path.code != Why::port_down; });
  if (!refused.empty()) {
    out.warning(
           is_low ? Confidence::likely : Confidence::possible, weight::strong + 4,
           is_low
               ? "The NIC cannot pin memory for the test, under this user's limit on locked "
                 "memory. A job would meet the same limit."
               : "The NIC cannot pin memory for the test. One reason is a limit on locked memory.")
        .on(refused)
        .because(limit, "it has " + amount);
  } else if (is_low && !used.empty()) {
    out.warning(Confidence::possible, weight::fitting,
                fmt::format("This user has {} on locked memory, which is too little for most jobs "
                            "that use RDMA. Root is exempt, and the test pins little.",
                            amount))
        .because(limit, "it has " + amount)
        .settled_by(command::limits);
  }
}

void detect_memlock(const Case& facts, Findings& out) {
  report_live_limit(facts, out);
  const LogMatch* limit = facts.sign({MatchKind::memlock_limited});
  const LogMatch* unlimited = facts.sign({MatchKind::memlock_unlimited});
  if (const LogMatch* named = facts.sign({MatchKind::memlock_refusal})) {
    out.error(Confidence::likely, weight::direct,
              "The NIC cannot pin memory, and the job has a limit on locked memory.")
        .because(*named)
        .settled_by(command::limits);
    return;
  }
  const LogMatch* refusal = facts.sign({MatchKind::nic_no_memory});
  const bool without_errno = !refusal && !facts.sign({MatchKind::nic_bad_address}) && !unlimited;
  if (without_errno) refusal = facts.sign({MatchKind::nic_not_registered, MatchKind::nic_no_queue});
  if (!refusal) return;
  const bool fits = !without_errno && (limit || !unlimited);
  Draft& draft = out.error(
      fits ? Confidence::likely : Confidence::possible, fits ? weight::strong : weight::fitting,
      fits ? "The NIC cannot pin memory, most often because the job's limit on locked memory is "
             "too low."
           : "The NIC refuses a buffer or a queue. One reason is the job's limit on locked memory, "
             "which "
             "need not be that of a login shell.");
  draft.because(*refusal).settled_by(command::limits);
  if (limit) draft.because(limit->evidence);
  if (unlimited) draft.despite(unlimited->evidence);
}

}  // namespace

Cause memlock_limit() {
  return {
      .id = "memlock-limit",
      .title = "The limit on locked memory is too low for RDMA",
      .explanation =
          "Buffers and queues that a NIC uses are pinned, and count against the process's limit on "
          "locked memory. A job inherits that from whatever starts it, such as slurmd or a "
          "container runtime. Root on the host is exempt, so a pass under sudo proves nothing.",
      .speaks_for =
          {"ibv_reg_mr, ibv_create_cq or ibv_create_qp fails with \"Cannot allocate memory\"",
           "UCX asks for a higher `ulimit -l`"},
      .speaks_against = {"the job's own limit is unlimited", "the error is \"Bad address\""},
      .fixes = {{"Run `ulimit -l unlimited` in the script that starts the job, or give Docker "
                 "`--ulimit memlock=-1`. A shell cannot go above its hard limit.",
                 "The job can pin any amount of memory.", "Leave it out.", Aim::workaround},
                {"Add the line `USER - memlock unlimited` to a file in /etc/security/limits.d, and "
                 "log in again. For jobs that a service starts, set LimitMEMLOCK=infinity in its "
                 "unit and restart it.",
                 "Those jobs can pin all of memory. Restarting a service may end its jobs.",
                 "Remove the line or the setting."}},
      .sources = {"UCX, its message on locked memory", "NVIDIA/nccl, misc/ibvwrap.cc"},
      .detect = detect_memlock};
}

}  // namespace p2pdoctor::diagnose
