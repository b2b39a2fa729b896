#pragma once

// What the rules about GPUs and NICs have in common.

#include "diagnose/cause.hpp"

namespace p2pdoctor::diagnose {

namespace command {
constexpr const char* modules = "lsmod | grep -E 'nvidia|nv_peer_mem'";
constexpr const char* limits = "grep 'locked memory' /proc/JOB_PID/limits";
constexpr const char* ports = "ibstat";
}  // namespace command

NicPaths nic_paths_where(const Case& facts, const std::function<bool(const NicPath&)>& test);

// The NIC passed between two host buffers, and failed or crawled with GPU memory.
bool is_blocked(const NicPath& path);
// A job could send through it: it is no path that NCCL would avoid, or the driver refuse.
bool is_in_play(const Machine& machine, const NicPath& path);

// Names the paths, and puts what keeps a job off them in place of the fix for pairs.
Draft& blame_paths(Draft& draft, const NicPaths& paths);

// The sign of a port that went down, or of one that a tool refused to use.
const LogMatch* port_failure(const Case& facts);

// A completion which says that a NIC could not reach a buffer.
const LogMatch* blocked_nic(const Case& facts);

// For a cause that may have blocked it. The fixes, which are about pairs of GPUs, are adapted.
Draft& explain_blocked_nic(Draft& draft, const LogMatch& completion);

Fix without_gpudirect_fix();

}  // namespace p2pdoctor::diagnose
