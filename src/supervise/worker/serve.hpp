#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "supervise/worker/peer_contexts.hpp"

namespace p2pdoctor::probe {

using Jobs = std::map<std::string_view, std::function<Reply(PeerContexts&, const Request&)>>;

// A kind of worker, and the requests that it answers.
struct Role {
  std::string name;
  Jobs jobs;
};

// Turns what a job throws into its reply.
Reply caught(const std::function<Reply()>& job);

void size_queues(const Request& request);  // before CUDA starts
Reply open_gpu(PeerContexts& contexts, const Request& request);
Reply as_listing(Machine machine);

// A worker process's whole life: it answers requests until the supervisor hangs up.
[[noreturn]] void serve(const Jobs& jobs);

}  // namespace p2pdoctor::probe
