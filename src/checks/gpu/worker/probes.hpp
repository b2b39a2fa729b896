#pragma once

// Each probe returns a pass, or throws ProbeEnded or DriverError. In all of them the owner of a
// buffer writes what is read from it and checks what is written to it.

#include "supervise/worker/peer_contexts.hpp"

namespace p2pdoctor::probe {

Reply probe_alone(Rig& rig, const Request& request);
Reply probe_copy_read(Rig& rig, const Request& request);
Reply probe_copy_write(Rig& rig, const Request& request);
Reply probe_staged_copy(Rig& rig, const Request& request);
Reply probe_kernel_read(Rig& rig, const Request& request);
Reply probe_kernel_write(Rig& rig, const Request& request);
Reply probe_signal(Rig& rig, const Request& request);
Reply probe_atomic(Rig& rig, const Request& request);
Reply probe_vmm(Rig& rig, const Request& request);
Reply probe_managed(Rig& rig, const Request& request);
Reply probe_control(Rig& rig, const Request& request);
Reply probe_multicast(Rig& rig, const Request& request);

// The ipc probe's three steps. The second runs in another process.
Reply ipc_offer(Rig& rig, const Request& request);
Reply ipc_access(Rig& rig, const Request& request);
Reply ipc_verify(Rig& rig, const Request& request);

}  // namespace p2pdoctor::probe
