// Asks NVML, apart from CUDA, so that either can hang without losing the other's answers.

#include "checks/stress/jobs.hpp"
#include "driver/inventory.hpp"
#include "supervise/worker/serve.hpp"

namespace p2pdoctor::engine {

probe::Role nvml_worker() {
  const auto list = [](probe::PeerContexts&, const probe::Request&) {
    return probe::as_listing(driver::ask_nvml());
  };
  const auto read = [](probe::PeerContexts&, const probe::Request& request) {
    return probe::Reply{.result = {.result = Outcome::pass},
                        .readings = driver::take_readings(request.words)};
  };
  return {probe::role::nvml, {{probe::job::list_gpus, list}, {stress::job::take_readings, read}}};
}

}  // namespace p2pdoctor::engine
