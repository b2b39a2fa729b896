#pragma once

#include <string_view>

// The jobs that are not named after a probe.
namespace p2pdoctor::rdma::job {

// Each of the request's GPUs sends to itself through its NIC, all at once.
constexpr std::string_view loop = "nic-loop";

}  // namespace p2pdoctor::rdma::job
