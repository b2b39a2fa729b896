#pragma once

#include "supervise/worker/serve.hpp"

namespace p2pdoctor::stress {

void add_jobs(probe::Jobs& jobs);

}  // namespace p2pdoctor::stress
