#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_affinity(const Case& facts, Findings& out) {
  const LogMatch* far = facts.sign({MatchKind::far_from_gpu});
  if (!far) return;
  const bool slow = facts.shows(Symptom::slow);
  out.warning(slow ? Confidence::likely : Confidence::possible,
              slow ? weight::strong : weight::remote,
              "A process may run only on CPUs that are far from its GPU. Its copies to the host "
              "then cross sockets, which is slower.")
      .because(*far)
      .settled_by(command::topology);
}

}  // namespace

Cause cpu_affinity() {
  return {
      .id = "cpu-affinity",
      .title = "A process runs far from its GPU",
      .explanation =
          "NCCL moves its threads to the CPUs beside each GPU, but only among those that the "
          "process "
          "is allowed. A launcher that binds ranks to cores can leave it none. That costs speed "
          "where "
          "data goes through the host or a network card, and breaks nothing.",
      .speaks_for =
          {"taskset or numactl allows none of the CPUs that `nvidia-smi topo -m` lists for the GPU",
           "NCCL's \"Affinity for GPU N is empty\", with CPUs listed for both the GPU "
           "and the process"},
      .speaks_against = {"the machine has one socket", "the job fails, and is not just slow"},
      .fixes = {{"Set NCCL_IGNORE_CPU_AFFINITY=1.",
                 "Only NCCL's threads move, perhaps onto cores that others use. They cannot leave "
                 "a cpuset, such as a container's.",
                 "Unset the variable.", Aim::workaround},
                {"Give each rank CPUs that `nvidia-smi topo -m` lists for its GPU, or start ranks "
                 "unbound (`mpirun --bind-to none`, `srun --cpu-bind=none`).",
                 "Unbound ranks may share cores.", "Bind them as before."}},
      .sources = {"NVIDIA/nccl, graph/topo.cc", "NCCL user guide, performance and tuning"},
      .detect = detect_affinity};
}

}  // namespace p2pdoctor::diagnose
