#include <fmt/format.h>

#include "base/text.hpp"
#include "checks/hosts/jobs.hpp"
#include "checks/nccl/jobs.hpp"
#include "engine/hosts/parts.hpp"

namespace p2pdoctor::engine {
namespace {

Answer refusal(const Reason& reason) { return {{.reason = reason.detail, .code = reason.code}}; }

// Where a GPU waits for another host, its failure may be that host's fault.
void leave_blame_open(ProbeResult& result) {
  if (!result.failed() || result.result == Outcome::corrupt || result.code == Why::no_imex) return;
  result = {.result = Outcome::error,
            .reason = fmt::format("{} ({})", result.result == Outcome::hang ? "hangs" : "fails",
                                  result.reason),
            .code = Why::unreachable};
}

}  // namespace

GpuTasks::GpuTasks(probe::Supervisor& supervisor, const Proven& proven, probe::Seconds patience)
    : supervisor_(supervisor), proven_(proven), patience_(patience), stopped_(proven.stopped) {}

GpuTasks::~GpuTasks() { end_trial(); }

void GpuTasks::end_trial() {
  if (std::exchange(has_ranks_, false)) supervisor_.retire_all();
  if (std::exchange(has_intent_, false)) supervisor_.close_intent();
}

void GpuTasks::ask_nccl_version(Port& port, OwnPort& own) {
  if (own.why_no_gpu) return;
  try {
    const probe::Reply loaded =
        ask_ranks(collective::job::load, {.gpus = {own.gpus.front()}}, {.side = 1, .ranks = 2}, 0);
    if (loaded.collective) port.subnet = loaded.collective->version;
    if (!loaded.result.passed())
      own.why_no_gpu = {Why::refused,
                        proven_.nccl.library + " cannot be used: " + loaded.result.reason};
  } catch (const probe::Stopped& stopped) {
    stopped_ = stopped.reason();
  }
  end_trial();
}

Answer GpuTasks::run(const OwnPort& port, const Task& task) {
  if (task.stage == Stage::offer) end_trial();
  if (port.why_no_gpu || stopped_) return refusal(port.why_no_gpu ? *port.why_no_gpu : *stopped_);
  try {
    if (task.stage == Stage::offer) {
      has_intent_ = true;
      supervisor_.intend({std::string(name_of(task.test)),
                          own_end_of(task.test),
                          port.gpus,
                          {.settings = port.settings},
                          port.place.nic.name});
    }
    Answer answer = task.test == NetTest::nccl ? run_nccl(port, task) : exchange(port, task);
    if (task.test != NetTest::gpu_memory) leave_blame_open(answer.result);
    return answer;
  } catch (const probe::Stopped& stopped) {
    stopped_ = stopped.reason();
    return refusal(*stopped_);
  }
}

Answer GpuTasks::exchange(const OwnPort& port, const Task& task) {
  probe::Request request = supervisor_.request(hosts::job::stage, port.gpus);
  request.patience = patience_.count();
  request.tasks.emplace_back(port.place).task = task;
  const probe::Reply reply = supervisor_.ask(request);
  Answer answer = reply.answers.empty() ? Answer{reply.result} : reply.answers.front();
  if (reply.answers.empty() || answer.result.code == Why::driver_error) {
    ProbeResult result = answer.result;
    result.name = name_of(task.test);
    // After a hang, only the supervisor knows whether the worker is gone.
    if (result.result == Outcome::hang) has_intent_ = false;
    try {
      supervisor_.recover_from(result, gpu_list(port.gpus));
    } catch (const probe::Stopped& stopped) {
      stopped_ = stopped.reason();
    }
  }
  return answer;
}

probe::Reply GpuTasks::ask_ranks(std::string_view job, const OwnPort& port, const Task& task,
                                 int round) {
  const bool sets_up = job == collective::job::load || job == collective::job::join;
  const std::int64_t unit = 1024 * std::int64_t{task.ranks};
  std::vector<probe::Request> requests;
  for (const int gpu : port.gpus) {
    const int rank = task.side + static_cast<int>(requests.size());
    probe::Request& request = requests.emplace_back(supervisor_.request(job, {gpu}));
    request.round = sets_up ? rank : round;
    request.ranks = task.ranks;
    request.bytes = ((4 << 20) + unit - 1) / unit * unit;
    request.test = name_of(Operation::all_reduce);
    request.words = task.words;
    if (job == collective::job::load) {
      request.words = {proven_.nccl.library};
      for (const auto& [name, value] : proven_.nccl.repeat.settings)
        request.words.push_back(fmt::format("{}={}", name, value));
    } else {
      // All hosts must make the same data.
      request.gpus.front().index = 0;
      request.run = static_cast<int>(to_integer(task.token.substr(0, 4), 16).value_or(0));
    }
  }
  has_ranks_ = true;
  const bool finishes = job == collective::job::finish;
  const probe::Seconds limit = supervisor_.limits().per_probe * (finishes ? 1 : 3);
  return supervisor_.ask_team(collective::rank_role, requests, limit, finishes).front();
}

Answer GpuTasks::run_nccl(const OwnPort& port, const Task& task) {
  namespace job = collective::job;
  probe::Reply reply;
  if (task.stage < Stage::send)
    reply = ask_ranks(task.stage == Stage::offer ? job::load : job::join, port, task, 0);
  std::int64_t checked = 0;
  for (int step = 0; task.stage == Stage::send && step < 4 && (step == 0 || reply.result.passed());
       ++step) {
    reply = ask_ranks(step % 2 == 0 ? job::launch : job::finish, port, task, step / 2);
    reply.result.bytes = checked += reply.result.bytes;
  }
  if (task.stage == Stage::send || !reply.result.passed()) end_trial();
  return {reply.result, reply.result.passed() ? reply.words : std::vector<std::string>{}};
}

}  // namespace p2pdoctor::engine
