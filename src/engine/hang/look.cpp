#include "base/json_fields.hpp"
#include "checks/stress/jobs.hpp"
#include "collect/root.hpp"
#include "engine/hang/hang.hpp"
#include "engine/status/status.hpp"
#include "judge/report.hpp"
#include "supervise/supervisor.hpp"

namespace p2pdoctor::engine {
namespace {

// Neither worker makes a context, and one that blocks is left behind.
class Asker {
 public:
  Asker(const Platform& platform, const char* role) : link_(platform.launch(role, -1)) {}

  std::optional<probe::Reply> ask(std::string_view job, std::vector<std::string> words,
                                  double seconds) {
    if (!link_) return std::nullopt;
    auto reply = probe::ask_once(*link_, {.job = std::string(job), .words = std::move(words)},
                                 probe::Seconds(seconds));
    if (!reply) link_.reset();
    return reply && reply->result.passed() ? reply : std::nullopt;
  }

 private:
  std::unique_ptr<probe::WorkerLink> link_;
};

}  // namespace

Look take_look(const Platform& platform, const HangOptions& options, double fresh_output) {
  Look look;
  Machine& machine = look.machine;
  Asker nvml(platform, probe::role::nvml);
  if (const auto reply = nvml.ask(probe::job::list_gpus, {}, 10); reply && reply->listing)
    machine.gpus = reply->listing->gpus;
  machine.order_gpus();
  if (machine.gpus.empty())
    look.unread.emplace_back("the GPUs (NVML gave none, or did not answer)");

  LookOrder order{.pid = options.pid, .force_ras = options.force_ras, .fresh_output = fresh_output};
  std::vector<std::string> bus_ids;
  for (const Gpu& gpu : machine.gpus) {
    order.pids.push_back(gpu.process_ids);
    order.uuids.push_back(gpu.uuid.value_or(""));
    bus_ids.push_back(gpu.bus_id.value().text());
  }
  if (const auto reply = Asker(platform, look_role).ask(look_role, {dump(encode(order))}, 45)) {
    look.jobs = decoded<std::vector<JobSample>>(Json::parse(reply->words.at(0)));
  } else {
    look.unread.emplace_back("the processes (the reads blocked)");
  }
  if (look.jobs.empty()) return look;
  if (const auto reply = nvml.ask(stress::job::take_readings, bus_ids, 5))
    look.readings = reply->readings;
  if (!platform.read_log(machine)) look.unread.emplace_back("the kernel's log (it needs root)");
  look.uptime = leading_number(collect::Root::from_environment().text("/proc/uptime")).value_or(0);
  look.stored = status(platform, {});
  return look;
}

bool serves_others(const Look& look, const JobSample& job, const Gpu& gpu) {
  const auto ours = std::ranges::count_if(gpu.process_ids, [&](int pid) {
    return std::ranges::count(job.ranks, pid, &RankSample::pid) > 0;
  });
  const int all = gpu.other_processes.value_or(0);
  // Where the driver gives the host's process ids, only their number can be compared.
  return ours > 0 ? ours < all : all > std::ssize(job.ranks) || look.jobs.size() > 1;
}

diagnose::Surroundings surroundings_of(const Look& look, const JobSample& job) {
  diagnose::Surroundings around;
  const Machine& machine = look.machine;
  for (const Reading& reading : look.readings) {
    const Gpu* gpu = machine.gpu_at(reading.device);
    // Data that moves on a shared GPU may be another program's.
    if (gpu && reading.load && !(reading.memory_load > 0 && serves_others(look, job, *gpu)))
      around.loads[gpu->index] = {*reading.load, reading.memory_load.value_or(0)};
  }
  for (const Event& event : judge::new_fatal_events({}, machine)) {
    if (const Gpu* gpu = machine.gpu_at(event.device);
        gpu && event.uptime >= look.uptime - job.age - 2)
      around.failed_gpus.insert(gpu->index);
  }
  const Machine& stored = look.stored.machine;
  for (const Pair& pair : stored.pairs) {
    const auto from = machine.index_of(stored.id_of(pair.from));
    const auto to = machine.index_of(stored.id_of(pair.to));
    if (pair.broken() && from && to) around.broken.insert({*from, *to});
  }
  return around;
}

}  // namespace p2pdoctor::engine
