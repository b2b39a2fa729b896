#pragma once

#include "engine/check.hpp"

namespace p2pdoctor::engine {

// After the pairs: multicast, and NCCL where it is asked for or has a fault that stands.
void test_groups(probe::Supervisor& supervisor, const Host& host, const CheckOptions& options,
                 const Record& record, Order began, probe::Load allowed);

// Where a run ended before the NCCL test that was asked for, records why.
void excuse_nccl(probe::Supervisor& supervisor, const CheckOptions& options, const Record& record,
                 Order began, const Reason& stopped);

}  // namespace p2pdoctor::engine
