#include "diagnose/compare/requirements.hpp"
#include "diagnose/rdma.hpp"
#include "model/inventory/gpudirect.hpp"

namespace p2pdoctor::diagnose {
namespace {

void report_refused_buffer(const Case& facts, const LogMatch& refusal, Findings& out) {
  const LogMatch* unlisted = facts.sign({MatchKind::peermem_unlisted});
  Draft& draft =
      unlisted ? out.error(Confidence::likely, weight::strong + 3,
                           "The NIC cannot register a buffer, and nvidia-peermem is not loaded.")
               : out.error(Confidence::possible, weight::fitting + 3,
                           "The NIC cannot register a buffer. If that is GPU memory, the most "
                           "common reason is that nvidia-peermem is not loaded.");
  draft.because(refusal).settled_by(command::modules);
  if (unlisted) draft.because(unlisted->evidence);
}

void report_live_means(const Case& facts, Findings& out) {
  const Machine& machine = facts.machine;
  const Fact<bool>& module = machine.system.peermem;
  if (!module.is(false)) return;
  const Setting* setting = facts.variable("NCCL_DMABUF_ENABLE");
  const bool dma_buf_is_off = setting && setting->value == "0";
  const NicPaths without = nic_paths_where(facts, [&](const NicPath& path) {
    const ProbeResult* tried = path.probe(NicProbe::dma_buf_write);
    const bool was_refused = tried && tried->code == Why::refused && path.passed(NicProbe::host);
    return machine.gpu(path.gpu).gpudirect.is(true) && path.code != Why::port_down &&
           (dma_buf_is_off || was_refused || !offers_dma_buf(machine, path.id()));
  });
  if (without.empty()) return;
  const bool unseen = std::ranges::any_of(
      without, [](const NicPath* path) { return path->passed(NicProbe::peermem_write); });
  const char* summary =
      unseen ? "A peer-memory module works, but does not show where NCCL looks for it. Between "
               "hosts, NCCL would go through host memory without a warning."
             : "There is no nvidia-peermem, and no dma-buf that NCCL could use. Between hosts, it "
               "would go through host memory without a warning.";
  Draft& draft = machine.required.rdma && lacks_required_rdma(machine)
                     ? out.error(Confidence::likely, weight::strong, summary)
                     : out.warning(Confidence::likely, weight::fitting, summary);
  draft.on(without).because(module, "it does not exist").settled_by(command::modules);
  if (dma_buf_is_off) draft.because(setting->evidence);
}

void detect_peermem(const Case& facts, Findings& out) {
  report_live_means(facts, out);
  const LogMatch* listed = facts.sign({MatchKind::peermem_listed});
  const LogMatch* sought = facts.sign({MatchKind::peermem_not_found});
  const LogMatch* refusal = facts.sign({MatchKind::nic_bad_address, MatchKind::nic_not_registered});
  const LogMatch* off = facts.sign({MatchKind::gdr_not_offered});
  Draft* draft = nullptr;
  if (sought && (refusal || facts.sign({MatchKind::rdma_error}))) {
    draft = &out.error(Confidence::likely, weight::direct,
                       "The program finds no peer-memory module, so it has no way to let a NIC "
                       "reach GPU memory.")
                 .because(*sought);
  } else if (refusal && !listed) {
    report_refused_buffer(facts, *refusal, out);
  } else if (sought) {
    draft = &out.warning(Confidence::possible, weight::fitting,
                         "The program finds no peer-memory module, and skips its RDMA transport. "
                         "That matters only between hosts.")
                 .because(*sought);
  } else if (off && !facts.sign({MatchKind::gdr_in_use})) {
    draft = &out.warning(Confidence::possible, weight::fitting,
                         "NCCL has no GPUDirect RDMA on a NIC, so any traffic through it goes by "
                         "host memory. Most often it has found neither nvidia-peermem nor dma-buf.")
                 .because(*off);
  }
  if (!draft) return;
  draft->settled_by(command::modules);
  if (listed) draft->despite(listed->evidence);
}

}  // namespace

Cause peermem_missing() {
  return {
      .id = "peermem-missing",
      .title = "Nothing lets the NIC register GPU memory",
      .explanation =
          "A NIC reaches GPU memory through the nvidia-peermem module, or through dma-buf. With "
          "neither, NCCL copies through the host without a warning, NVSHMEM drops its RDMA "
          "transports, and other programs fail with \"Bad address\". Programs look for the module "
          "in /sys, so one that is loaded can still go unseen.",
      .speaks_for = {"\"neither nv_peer_mem, or nvidia_peermem detected\"",
                     "a registration fails with \"Bad address\"",
                     "\"GPU Direct RDMA Disabled for HCA\""},
      .speaks_against = {"lsmod lists nvidia_peermem", "NCCL's channels say /GDRDMA",
                         "the GPU is a GeForce, which has no GPUDirect RDMA"},
      .fixes = {{"Run `sudo modprobe nvidia-peermem` on every host, outside any container, and "
                 "start the job again. The job must be able to read "
                 "/sys/module/nvidia_peermem/version.",
                 "One more module in the kernel, until the next boot.",
                 "`sudo modprobe -r nvidia-peermem`, once no job uses it.", Aim::test},
                {"To load it at boot, write nvidia-peermem to "
                 "/etc/modules-load.d/nvidia-peermem.conf. If modprobe says \"Invalid argument\", "
                 "it was built without the NIC's OFED driver: reinstall the GPU driver after that.",
                 "Reinstalling the driver stops all work on the GPUs.", "Remove the file."},
                {"Or use dma-buf, in programs that can: it needs NVIDIA's open kernel modules, "
                 "CUDA 11.7 and rdma-core 34.",
                 "A change of driver and a reboot. The open modules need Turing or later.",
                 "Install the former driver."}},
      .sources = {"NVIDIA/nccl, graph/topo.cc", "NVSHMEM, its InfiniBand transports"},
      .detect = detect_peermem};
}

}  // namespace p2pdoctor::diagnose
