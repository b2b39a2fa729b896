#include "engine/worker.hpp"

#include "base/error.hpp"
#include "supervise/worker/serve.hpp"

// After serve.hpp, whose type it lists.
#include "all_roles.hpp"

namespace p2pdoctor::engine {

void run_worker(const std::string& role) {
  for (const probe::Role& known : all_roles()) {
    if (known.name == role) probe::serve(known.jobs);
  }
  throw InputError("there is no worker '" + role + "'");
}

}  // namespace p2pdoctor::engine
