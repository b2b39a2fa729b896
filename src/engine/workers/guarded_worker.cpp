// Stands in for the user's program, to show what the driver says through the guard.

#include <dlfcn.h>

#include "driver/inventory.hpp"
#include "engine/protect/guard_setup.hpp"
#include "supervise/worker/serve.hpp"

namespace p2pdoctor::engine {

probe::Role guarded_worker() {
  const auto find_guard = [](probe::PeerContexts&, const probe::Request&) {
    // Only the guard's own dlsym knows this name.
    return probe::Reply{
        {.result = ::dlsym(RTLD_DEFAULT, "cuP2pdoctorGuard") ? Outcome::pass : Outcome::skipped}};
  };
  const auto list = [](probe::PeerContexts&, const probe::Request&) {
    return probe::as_listing(driver::ask_cuda());
  };
  return {guarded_role, {{find_guard_job, find_guard}, {probe::job::list_gpus, list}}};
}

}  // namespace p2pdoctor::engine
