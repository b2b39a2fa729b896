// The second process of the ipc probe.

#include "checks/gpu/worker/probes.hpp"
#include "supervise/worker/serve.hpp"

namespace p2pdoctor::engine {

probe::Role importer_worker() {
  return {probe::role::importer,
          {{probe::job::open, probe::open_gpu}, {probe::job::ipc_access, probe::ipc_access}}};
}

}  // namespace p2pdoctor::engine
