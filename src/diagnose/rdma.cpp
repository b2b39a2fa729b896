#include "diagnose/rdma.hpp"

namespace p2pdoctor::diagnose {

NicPaths nic_paths_where(const Case& facts, const std::function<bool(const NicPath&)>& test) {
  NicPaths paths;
  for (const NicPath& path : facts.machine.nic_paths) {
    if (test(path)) paths.push_back(&path);
  }
  return paths;
}

bool is_blocked(const NicPath& path) {
  const ProbeResult* control = path.probe(NicProbe::host);
  return path.faulty() && !(control && control->failed());
}

bool is_in_play(const Machine& machine, const NicPath& path) {
  if (machine.source == Source::text)
    return path.under_switch() && !machine.nic(path.nic)->inactive();
  return path.verdict != PairVerdict::unavailable && path.code != Why::port_down;
}

Draft& blame_paths(Draft& draft, const NicPaths& paths) {
  draft.drop_fixes([](const Fix& fix) { return fix.hides_pairs; });
  if (std::ranges::any_of(paths, &NicPath::broken))
    draft.lead_with(
        {"Start jobs after `eval \"$(p2pdoctor env)\"`, which keeps NCCL off the broken paths.",
         "The job has fewer NICs, or its traffic goes through host memory.",
         "Start them without it.", Aim::workaround});
  return draft.on(paths);
}

const LogMatch* port_failure(const Case& facts) {
  return facts.sign({MatchKind::nic_port_unusable, MatchKind::nic_port_error});
}

const LogMatch* blocked_nic(const Case& facts) { return facts.sign({MatchKind::nic_protection}); }

Draft& explain_blocked_nic(Draft& draft, const LogMatch& completion) {
  // A log does not say which path it was, so `run` and `fix` would change nothing.
  draft.drop_fixes(
      [](const Fix& fix) { return fix.hides_pairs || fix.boot_option.starts_with("pci="); });
  draft.lead_with(without_gpudirect_fix());
  return draft.because(completion);
}

Fix without_gpudirect_fix() {
  return {
      "For a job that uses NCCL, set NCCL_NET_GDR_LEVEL=LOC. If it then runs, the fault is in "
      "the NIC's access to GPU memory.",
      "Traffic between hosts goes through host memory, which is slower.", "Unset it.",
      Aim::workaround};
}

}  // namespace p2pdoctor::diagnose
