#include "probe/campaign.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace p2pdoctor::probe {
namespace {

// A pair is verified only if these four moved data. The others may be skipped.
const std::vector<std::string> core_probes{"copy-read", "copy-write", "kernel-read",
                                           "kernel-write"};
const std::vector<std::string> further_probes{"signal", "atomic", "ipc", "vmm", "managed"};
const std::vector<std::string> probes_without_p2p{"staged-copy", "managed"};

Reply run_ipc(Supervisor& supervisor, Request request) {
  Reply total{{.result = Outcome::pass}};
  for (request.round = 0; request.round < 2; ++request.round) {
    for (const std::string step : {"ipc-offer", "ipc-access", "ipc-verify"}) {
      request.job = step;
      Reply reply = supervisor.ask(step == "ipc-access" ? Role::importer : Role::main, request);
      if (!reply.result.passed()) return reply;
      request.bytes = reply.result.bytes;
      request.words = reply.words;
    }
    total.result.bytes += 2 * request.bytes;
  }
  return total;
}

ProbeResult run_probe(Supervisor& supervisor, const std::string& name,
                      const std::vector<int>& gpus) {
  const Request request = supervisor.request(name, gpus);
  const auto attempt = [&] {
    return name == "ipc" ? run_ipc(supervisor, request) : supervisor.ask(Role::main, request);
  };
  return supervisor.journaled(request, attempt).result;
}

void test_gpu(Supervisor& supervisor, Gpu& gpu) {
  const std::string subject = fmt::format("GPU {}", gpu.index);
  supervisor.hooks().progress("testing " + subject + " alone");
  const ProbeResult result = run_probe(supervisor, "alone", {gpu.index});
  gpu.probes = {result};
  gpu.tested_at = supervisor.machine().time;
  gpu.verdict = result.passed()   ? GpuVerdict::ok
                : result.failed() ? GpuVerdict::faulty
                                  : GpuVerdict::untested;
  gpu.reason = result.passed() ? "" : "its test " + result.story();
  supervisor.recover_from(result, subject);
  if (result.result != Outcome::skipped)
    supervisor.journal().finish(key_of(gpu, gpu), result.passed());
}

std::string reason_to_skip(const Machine& machine, const Pair& pair, const std::string& probe) {
  if (pair.verdict == PairVerdict::hang || pair.verdict == PairVerdict::error)
    return "an earlier probe of this pair failed";
  if (probe == "signal" && pair.verdict == PairVerdict::corrupt)
    return "a link that loses data could lose the flag, and hang";
  if (probe == "atomic" && !pair.atomics_claimed.is(true))
    return "the driver claims no peer atomics";
  if (probe == "ipc" && machine.gpu(pair.from).exclusive.is(true))
    return "exclusive compute mode allows no second process";
  return {};
}

void test_pair(Supervisor& supervisor, Pair& pair) {
  Machine& machine = supervisor.machine();
  std::vector<std::string> names = pair.claimed.is(true) ? core_probes : probes_without_p2p;
  if (pair.claimed.is(true))
    names.insert(names.end(), further_probes.begin(), further_probes.end());

  // A freeze on record stands until this run has got to the end, or has found a fault of its own.
  Pair fresh = pair;
  fresh.probes.clear();
  fresh.reason.clear();
  fresh.settle(false);
  fresh.tested_at = machine.time;
  for (const std::string& name : names) {
    const std::string skip = reason_to_skip(machine, fresh, name);
    const ProbeResult result = skip.empty() ? run_probe(supervisor, name, {pair.from, pair.to})
                                            : ProbeResult{name, Outcome::skipped, skip};
    fresh.probes.push_back(result);
    fresh.settle(false);
    if (fresh.broken() || !pair.broken()) pair = fresh;
    supervisor.recover_from(result, fmt::format("GPU {} to GPU {}", pair.from, pair.to));
  }

  const auto needed = pair.claimed.is(true) ? static_cast<std::ptrdiff_t>(core_probes.size()) : 1;
  const auto unproven = std::find_if_not(fresh.probes.begin(), fresh.probes.begin() + needed,
                                         std::mem_fn(&ProbeResult::passed));
  const bool checked = unproven == fresh.probes.begin() + needed;
  if (!checked) fresh.reason = unproven->story();
  fresh.settle(checked);
  if (checked || fresh.broken() || !pair.broken()) pair = fresh;
  if (checked || fresh.broken())
    supervisor.journal().finish(key_of(machine.gpu(pair.from), machine.gpu(pair.to)),
                                !pair.broken());
}

// Both directions of a pair come together, so that peer access is set up once for the two.
std::vector<Pair*> pairs_to_test(Machine& machine, const Clearance& cleared) {
  std::vector<Pair*> pairs;
  for (Pair& pair : machine.pairs) {
    if (!cleared.contains({pair.from, pair.to})) continue;
    const Gpu& doubtful =
        machine.gpu(machine.gpu(pair.from).verdict == GpuVerdict::ok ? pair.to : pair.from);
    if (doubtful.verdict == GpuVerdict::ok) {
      pairs.push_back(&pair);
    } else if (pair.verdict == PairVerdict::untested) {
      pair.reason = fmt::format("GPU {} did not pass its own test", doubtful.index);
    }
  }
  std::ranges::stable_sort(pairs, {}, [](const Pair* pair) {
    return std::pair<int, int>(std::minmax(pair->from, pair->to));
  });
  return pairs;
}

void run_controls(Supervisor& supervisor, const std::vector<Pair*>& pairs) {
  if (std::ranges::none_of(pairs, &Pair::broken)) return;
  supervisor.retire_all();
  for (Pair* pair : pairs) {
    if (!pair->broken()) continue;
    supervisor.hooks().progress("copying through the host as a control, " + pair->label());
    pair->control = run_probe(supervisor, "control", {pair->from, pair->to});
    supervisor.recover_from(*pair->control, "The control of " + pair->label());
  }
}

}  // namespace

void run_probes(Supervisor& supervisor, const Clearance& cleared) {
  Machine& machine = supervisor.machine();
  for (Gpu& gpu : machine.gpus) {
    if (cleared.contains({gpu.index, gpu.index})) test_gpu(supervisor, gpu);
  }
  const auto pairs = pairs_to_test(machine, cleared);
  std::size_t started = 0;
  for (Pair* pair : pairs) {
    supervisor.hooks().progress(
        fmt::format("probing {} (pair {} of {})", pair->label(), ++started, pairs.size()));
    test_pair(supervisor, *pair);
  }
  run_controls(supervisor, pairs);
}

void explain_untested(Machine& machine, const std::string& reason) {
  for (Gpu& gpu : machine.gpus) {
    if (gpu.verdict == GpuVerdict::untested && gpu.reason.empty()) gpu.reason = reason;
  }
  for (Pair& pair : machine.pairs) {
    if (pair.verdict != PairVerdict::untested || !pair.reason.empty()) continue;
    pair.reason = pair.claimed.known() ? reason : "CUDA did not say whether it offers peer access";
  }
}

}  // namespace p2pdoctor::probe
