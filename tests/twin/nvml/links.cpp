// All twins are under one PCIe switch and claim P2P, whatever the real GPU is wired to.

#include "nvml/api.hpp"

namespace twin {

TWIN_EXPORT int nvmlDeviceGetP2PStatus(Device /*from*/, Device /*to*/, int kind, int* status) {
  constexpr int nvlink = 2;   // NVML_P2P_CAPS_INDEX_NVLINK
  constexpr int atomics = 3;  // NVML_P2P_CAPS_INDEX_ATOMICS
  constexpr int refused = 5;  // NVML_P2P_STATUS_NOT_SUPPORTED
  *status = kind == nvlink || kind == atomics ? refused : 0;
  return 0;
}

TWIN_EXPORT int nvmlDeviceGetTopologyCommonAncestor(Device /*a*/, Device /*b*/, int* level) {
  constexpr int one_switch = 10;  // NVML_TOPOLOGY_SINGLE
  *level = one_switch;
  return 0;
}

// That switch is invented, as a guest's is, and has no ACS that could be read.
TWIN_EXPORT int nvmlDeviceGetVirtualizationMode(Device /*device*/, int* mode) {
  constexpr int passthrough = 1;  // NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH
  *mode = passthrough;
  return 0;
}

TWIN_EXPORT int nvmlDeviceGetNvLinkState(Device /*device*/, unsigned /*link*/, int* /*active*/) {
  return unsupported;
}

TWIN_EXPORT int nvmlDeviceGetNvLinkCapability(Device /*device*/, unsigned /*link*/, int /*which*/,
                                              unsigned* /*answer*/) {
  return unsupported;
}

}  // namespace twin
