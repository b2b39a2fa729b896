#include "diagnose/rdma.hpp"

namespace p2pdoctor::diagnose {
namespace {

void detect_vmm_registration(const Case& facts, Findings& out) {
  const LogMatch* setting = facts.sign({MatchKind::vmm_in_use});
  const LogMatch* refusal = facts.sign({MatchKind::nic_bad_address});
  if (!refusal && setting) refusal = facts.sign({MatchKind::nic_not_registered});
  if (!refusal || facts.sign({MatchKind::peermem_not_found})) return;
  Draft& draft =
      setting ? out.error(Confidence::likely, weight::strong + 2,
                          "The NIC cannot register a buffer, and PyTorch is set to allocate in "
                          "expandable segments, which are VMM memory.")
              : out.error(Confidence::possible, weight::fitting + 2,
                          "The NIC cannot register a buffer. One reason is VMM memory, such as "
                          "PyTorch's expandable segments.");
  draft.because(*refusal);
  for (const LogMatch* sign : {setting, facts.sign({MatchKind::peermem_listed})}) {
    if (sign) draft.because(sign->evidence);
  }
  if (!setting) draft.settled_by("env | grep ALLOC_CONF");
}

}  // namespace

Cause vmm_registration() {
  return {
      .id = "vmm-registration",
      .title = "The NIC cannot register VMM memory",
      .explanation =
          "Memory from cuMemCreate, which PyTorch uses for expandable segments, can be refused by "
          "ibv_reg_mr where memory from cudaMalloc is accepted. The error is the same as without "
          "nvidia-peermem.",
      .speaks_for = {"a registration fails with \"Bad address\" while nvidia_peermem is loaded",
                     "PYTORCH_CUDA_ALLOC_CONF has expandable_segments:True"},
      .speaks_against = {"memory from cudaMalloc is refused too"},
      .fixes = {{"Take expandable_segments:True out of PYTORCH_CUDA_ALLOC_CONF and "
                 "PYTORCH_ALLOC_CONF. If NCCL's own buffers are refused, set NCCL_CUMEM_ENABLE=0.",
                 "GPU memory fragments more, and NCCL loses the features that need VMM.",
                 "Put the variables back as they were.", Aim::workaround},
                {"Allocate the buffers that the NIC uses with cudaMalloc, or register them through "
                 "dma-buf.",
                 "A change to the program. dma-buf needs NVIDIA's open kernel modules.",
                 "Revert the change."}},
      .sources = {"kvcache-ai/Mooncake, rdma_context.cpp"},
      .detect = detect_vmm_registration};
}

}  // namespace p2pdoctor::diagnose
