// One host's part: it checks itself, does its tasks, and stores what rank 0 makes of them.

#include <fmt/format.h>

#include <random>

#include "base/text.hpp"
#include "checks/hosts/jobs.hpp"
#include "engine/hosts/parts.hpp"

namespace p2pdoctor::engine {
namespace {

class Agent {
 public:
  Agent(Platform platform, const HostsOptions& options, net::Channel channel)
      : platform_(std::move(platform)),
        options_(options),
        spoke_(std::move(channel), 2 * host_silence(options)) {}

  Verdict run(int size) {
    const Hello hello = hello_from(platform_.read_sysfs(), size);
    platform_.console = {.say = [say = platform_.console.say, name = hello.name](
                                    const std::string& message) { say(name + ": " + message); }};
    spoke_.send(text_of(hello));
    next();
    if (asked_.errand == Errand::describe) test();
    if (asked_.errand == Errand::store) {
      spoke_.send(text_of(store_results(platform_, checked_, host_, asked_.results,
                                        probe::Seconds(options_.check.timeout))));
      next();
    }
    return asked_.verdict;
  }

 private:
  void next() {
    const auto message = spoke_.receive(probe::Interruption::requested);
    asked_ = message ? message_from<Instruction>(*message) : Instruction{};
  }

  void test() {
    const Machine& machine = checked_.machine = platform_.inspect();
    if (machine.gpus.empty() && !machine.driver.version.known() && !options_.nccl)
      return serve(nullptr, nullptr);
    CheckOptions options = options_.check;
    options.cautious = true;
    options.nccl = NcclTest::never;
    // A name that only other hosts have is no mistake.
    std::erase_if(options.nics.names, [&](const std::string& name) { return !machine.nic(name); });
    std::exception_ptr trouble;
    options.afterwards = [&](probe::Supervisor& supervisor, const Proven& proven) {
      try {
        serve(&supervisor, &proven);
      } catch (const net::NoContact&) {
        trouble = std::current_exception();  // what the check has found is still to be stored
      }
    };
    checked_ = check(platform_, options);
    if (trouble) std::rethrow_exception(trouble);
  }

  void serve(probe::Supervisor* supervisor, const Proven* proven) {
    host_ = describe_host(supervisor ? supervisor->machine() : checked_.machine, options_,
                          supervisor, proven);
    std::optional<GpuTasks> on_gpus;
    if (supervisor) on_gpus.emplace(*supervisor, *proven, transfer_patience(options_));
    if (options_.nccl && on_gpus)
      on_gpus->ask_nccl_version(host_.facts.ports.back(), host_.ports.back());
    ask_mtus();
    spoke_.send(text_of(Response{host_.facts}));
    for (next(); asked_.errand == Errand::test; next()) {
      const Task& first = asked_.tasks.at(0);
      const OwnPort& port = port_of(first);
      // A NIC whose path to its GPU has not passed still serves others, from host memory.
      const bool needs_gpu =
          first.test > NetTest::gpu_memory ||
          (first.test == NetTest::gpu_memory && !port.gpus.empty() && !port.why_no_gpu);
      spoke_.send(
          text_of(Response{.answers = needs_gpu ? std::vector{on_gpus.value().run(port, first)}
                                                : from_host_memory()}));
    }
    worker_.reset();
    for (PortResult& result : asked_.results) {
      const auto& why = host_.ports.at(static_cast<std::size_t>(result.port)).why_no_gpu;
      if (result.test == NetTest::gpu_memory && why)
        result.probe = {.reason = why->detail, .code = why->code};
    }
  }

  [[nodiscard]] const OwnPort& port_of(const Task& task) const {
    return host_.ports.at(static_cast<std::size_t>(task.port));
  }

  probe::Reply ask_worker(probe::Request request) {
    request.run = run_;
    request.patience = transfer_patience(options_).count();
    if (!worker_) worker_ = platform_.launch(hosts::network_role, -1);
    const probe::Seconds limit = 2 * probe::Seconds(options_.check.timeout);
    if (auto reply = probe::ask_once(*worker_, request, limit)) return std::move(*reply);
    const auto worker = std::move(worker_);
    if (worker->hung_up()) worker->wait_for_exit(probe::after(probe::Seconds(1)));
    // A scheduler that cancels a job signals every process in it.
    if (probe::Interruption::requested())
      return {{.reason = "it was interrupted", .code = Why::interrupted}};
    if (worker->hung_up())
      return {
          {.result = Outcome::error, .reason = worker->how_it_ended(), .code = Why::worker_died}};
    return {{.result = Outcome::error,
             .reason = fmt::format("the worker gave no answer in {:g} s", limit.count()),
             .code = Why::no_answer}};
  }

  void ask_mtus() {
    probe::Request request{.job = std::string(hosts::job::mtus)};
    std::vector<Port*> ports;
    for (std::size_t i = 0; i < host_.ports.size(); ++i) {
      Port& port = host_.facts.ports[i];
      if (port.kind != PortKind::nic || !port.used) continue;
      ports.push_back(&port);
      request.nics.push_back(host_.ports[i].place.nic);
    }
    const std::vector<std::string> mtus = ask_worker(request).words;
    for (std::size_t i = 0; i < mtus.size(); ++i)
      ports.at(i)->mtu = static_cast<int>(to_integer(mtus[i]).value_or(0));
  }

  std::vector<Answer> from_host_memory() {
    probe::Request request{.job = std::string(hosts::job::stage)};
    for (const Task& task : asked_.tasks) {
      probe::LocalTask& local = request.tasks.emplace_back(port_of(task).place);
      local.task = task;
      local.nic.gid = task.gid.value_or(local.nic.gid);
    }
    probe::Reply reply = ask_worker(request);
    reply.answers.resize(request.tasks.size(), {reply.result});
    return reply.answers;
  }

  Platform platform_;
  const HostsOptions& options_;
  net::Spoke spoke_;
  Instruction asked_;
  Report checked_;
  OwnHost host_;
  int run_ = static_cast<int>(std::random_device()() >> 3);
  std::unique_ptr<probe::WorkerLink> worker_;
};

}  // namespace

Verdict take_part(const Platform& platform, const HostsOptions& options, net::Channel channel,
                  int size) {
  return Agent(platform, options, std::move(channel)).run(size);
}

}  // namespace p2pdoctor::engine
