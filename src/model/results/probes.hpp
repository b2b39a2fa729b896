#pragma once

#include <array>
#include <cstdint>

#include "base/names.hpp"

namespace p2pdoctor {

enum class Probe {
  alone,
  copy_read,
  copy_write,
  kernel_read,
  kernel_write,
  signal,
  atomic,
  ipc,
  vmm,
  staged_copy,
  managed,
  control,
};
constexpr auto enum_names(Probe /*unused*/) {
  return std::array{"alone",  "copy-read", "copy-write", "kernel-read", "kernel-write", "signal",
                    "atomic", "ipc",       "vmm",        "staged-copy", "managed",      "control"};
}

// A pair is verified only if these moved data. The further ones may be refused.
inline constexpr std::array core_probes{Probe::copy_read, Probe::copy_write, Probe::kernel_read,
                                        Probe::kernel_write};
inline constexpr std::array further_probes{Probe::signal, Probe::atomic, Probe::ipc, Probe::vmm,
                                           Probe::managed};

// A probe's largest transfer, where the GPUs have room for it.
constexpr std::int64_t bulk_bytes(Probe probe) {
  constexpr std::int64_t mib = 1 << 20;
  if (probe == Probe::staged_copy) return 16 * mib;
  // The further probes test a mechanism more than the link: this spans two 2 MiB GPU pages.
  return probe >= Probe::signal && probe <= Probe::managed ? 2 * mib + mib / 8 : 64 * mib;
}

}  // namespace p2pdoctor
