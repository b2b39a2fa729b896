#include "checks/nic/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "checks/nic/jobs.hpp"
#include "driver/verbs.hpp"
#include "model/inventory/gpudirect.hpp"

namespace p2pdoctor::rdma {
namespace {

class PathTest {
 public:
  PathTest(probe::Supervisor& supervisor, const NicPath& path)
      : supervisor_(supervisor), machine_(supervisor.machine()), path_(path.id()) {}

  std::optional<ProvenPath> run() {
    for (std::size_t i = 0; i < enum_names(NicProbe{}).size(); ++i) {
      const auto which = static_cast<NicProbe>(i);
      if (const auto skip = reason_to_skip(which)) {
        results_[which] = {.reason = skip->detail, .code = skip->code};
        supervisor_.record(test_named(name_of(which)), {results_[which]});
      } else {
        results_[which] =
            supervisor_.run(test_named(name_of(which)), [&] { return ask(which); }).result;
      }
    }
    const bool failed = any_result(&ProbeResult::failed);
    const bool by_dma_buf = works(NicProbe::dma_buf_write, NicProbe::dma_buf_read);
    const bool proven =
        !failed && (by_dma_buf || works(NicProbe::peermem_write, NicProbe::peermem_read));
    supervisor_.finish_path(path_, failed || proven ? std::optional(proven) : std::nullopt);
    return proven ? std::optional(ProvenPath{path_, by_dma_buf}) : std::nullopt;
  }

  // Says whether the path is still sound.
  bool measure(const ProvenPath& proven) {
    const probe::Test test = test_named(benchmark::nic_alone);
    const auto attempt = [&] {
      probe::Reply reply = supervisor_.ask(loop_request(supervisor_, {proven}));
      reply.culprit.clear();
      reply.result.name = test.name;
      reply.measurement = reply.measurements.empty()
                              ? Measurement{.reason = reply.result.description()}
                              : reply.measurements.front();
      reply.measurement->test = test.name;
      return reply;
    };
    return !supervisor_.run(test, attempt).result.failed();
  }

 private:
  [[nodiscard]] probe::Test test_named(std::string_view name) const {
    return {std::string(name),
            SubjectKind::nic_path,
            {path_.gpu},
            {supervisor_.capacity({path_.gpu})},
            path_.nic};
  }

  [[nodiscard]] bool works(NicProbe write, NicProbe read) const {
    return results_.at(write).passed() && results_.at(read).passed();
  }
  [[nodiscard]] bool any_result(const auto& test) const {
    return std::ranges::any_of(results_,
                               [&](const auto& entry) { return std::invoke(test, entry.second); });
  }

  // After a plain failure the other way of registering is still tried: it may be the way round.
  [[nodiscard]] std::optional<Reason> reason_to_skip(NicProbe which) const {
    if (machine_.gpu(path_.gpu).gpudirect.is(false))
      return Reason{Why::not_offered, "the driver offers no GPUDirect RDMA on this GPU"};
    if (which == NicProbe::host) return std::nullopt;
    if (by_dma_buf(which) && !offers_dma_buf(machine_, path_))
      return Reason{Why::not_offered, machine_.gpu(path_.gpu).dma_buf.is(true)
                                          ? "the NIC does not take dma-buf"
                                          : "the driver offers no dma-buf"};
    if (const ProbeResult& control = results_.at(NicProbe::host); !control.passed())
      return Reason{control.failed() ? Why::after_failure : control.code.value_or(Why::refused),
                    control.description()};
    const bool grave = any_result([](const ProbeResult& result) {
      return result.failed() && result.result != Outcome::corrupt && result.code != Why::completion;
    });
    if (grave || (reads_gpu(which) && results_.rbegin()->second.result == Outcome::error))
      return Reason{Why::after_failure, "an earlier probe of this path failed"};
    return std::nullopt;
  }

  probe::Reply ask(NicProbe which) {
    probe::Request request = supervisor_.request(name_of(which), {path_.gpu});
    request.nics = {probe::slot_of(*machine_.nic(path_.nic))};
    probe::Reply reply = supervisor_.ask(request);
    ProbeResult& result = reply.result;
    // A port may be set to drop what it sends to itself, and still serve jobs well.
    if (which == NicProbe::host && result.code == Why::completion &&
        result.error == driver::ibv::retries_exceeded) {
      result.result = Outcome::skipped;
      result.code = Why::no_loopback;
      supervisor_.retire_all();  // the queue pairs stay in their error state
    }
    // It is tried without a sign of the module, since one may be there unseen.
    const bool lacks_module =
        which != NicProbe::host && !by_dma_buf(which) && !machine_.system.peermem.is(true);
    if (lacks_module && result.code == Why::refused && result.error == EFAULT)
      result = {.reason = "no peer-memory module is loaded", .code = Why::not_offered};
    return reply;
  }

  probe::Supervisor& supervisor_;
  const Machine& machine_;
  NicPathId path_;
  std::map<NicProbe, ProbeResult> results_;
};

}  // namespace

probe::Request loop_request(const probe::Supervisor& supervisor,
                            const std::vector<ProvenPath>& paths) {
  std::vector<int> gpus;
  gpus.reserve(paths.size());
  for (const ProvenPath& path : paths) gpus.push_back(path.id.gpu);
  probe::Request request = supervisor.request(job::loop, gpus);
  for (const ProvenPath& path : paths)
    request.nics.emplace_back(probe::slot_of(*supervisor.machine().nic(path.id.nic))).dma_buf =
        path.dma_buf;
  return request;
}

std::vector<ProvenPath> test_paths(probe::Supervisor& supervisor, const probe::Clearance& cleared) {
  std::vector<ProvenPath> sound;
  for (const NicPath& path : supervisor.machine().nic_paths) {
    if (!cleared.nic_paths.contains(path.id())) continue;
    if (!supervisor.progress().gpu_works(path.gpu)) {
      supervisor.hold_path(
          path.id(), {Why::gpu_failed, fmt::format("GPU {} did not pass its own test", path.gpu)});
      continue;
    }
    supervisor.hooks().progress("probing " + path.label());
    PathTest test(supervisor, path);
    const auto proven = test.run();
    if (proven && cleared.load >= probe::Load::one_link && test.measure(*proven))
      sound.push_back(*proven);
  }
  return sound;
}

}  // namespace p2pdoctor::rdma
