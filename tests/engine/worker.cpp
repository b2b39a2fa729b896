// The workers of a World. They answer at once, and show its defects.

#include <unistd.h>

#include "base/text.hpp"
#include "checks/bench/session.hpp"
#include "checks/nccl/jobs.hpp"
#include "checks/nic/jobs.hpp"
#include "checks/stress/jobs.hpp"
#include "supervise/journal.hpp"
#include "world.hpp"

namespace p2pdoctor::fake {
namespace {

using probe::Reply;
using probe::Request;

class Worker final : public probe::WorkerLink {
 public:
  Worker(World& world, std::string role, int journal)
      : world_(world), role_(std::move(role)), journal_(journal) {}

  void send(const Request& request) override { request_ = request; }
  std::optional<Reply> poll() override {
    return world_.answers(role_, request_) ? answer() : Reply{{.result = Outcome::hang}};
  }
  [[nodiscard]] bool hung_up() const override { return false; }
  void ask_to_leave() override {}
  void kill() override {}
  bool wait_for_exit(probe::Clock::time_point /*until*/) override { return true; }
  [[nodiscard]] std::string how_it_ended() const override { return {}; }
  [[nodiscard]] int pid() const override { return 0; }

 private:
  Reply answer() {
    namespace job = probe::job;
    const std::string& name = request_.job;
    const std::int64_t size =
        std::min(request_.bytes > 0 ? request_.bytes : world_.capacity, 4 * world_.capacity);
    if (role_ == collective::rank_role) return as_rank();
    if (name == job::list_gpus || name == job::list_nics)
      return {.result = {.result = Outcome::pass}, .listing = world_.listing(role_)};
    if (name == job::measure) return measure(size);
    if (name == stress::job::round) return round();
    if (name == stress::job::take_readings) return readings();
    if (name == rdma::job::loop) return loop();
    if (name == multicast_test) return try_out({cards(), name});
    if (const auto which = enum_from<NicProbe>(name)) {
      if (which != NicProbe::host && !by_dma_buf(*which) && !world_.peermem)
        return {{.code = Why::refused, .error = EFAULT}};
      return try_out({cards(), name, world_.capacity, request_.nics.at(0).name});
    }
    const auto which =
        name == job::ipc_verify && request_.round == 1 ? Probe::ipc : enum_from<Probe>(name);
    if (which)
      return try_out(
          {cards(), std::string(name_of(*which)), std::min(world_.capacity, bulk_bytes(*which))});
    return {.result = {.result = Outcome::pass},
            .size = name == job::open || name == job::size_up ? size : 0};
  }

  [[nodiscard]] int card_of(int index) const {
    return world_.visible().at(static_cast<std::size_t>(
        std::ranges::find(request_.gpus, index, &probe::Slot::index)->ordinal));
  }
  [[nodiscard]] Cards cards() const {
    Cards cards;
    for (const probe::Slot& slot : request_.gpus) cards.push_back(card_of(slot.index));
    return cards;
  }

  Reply measure(std::int64_t size) {
    Reply reply = try_out({cards(), request_.test, size});
    if (reply.result.passed())
      reply.measurement = {.value = slow_                                   ? 1
                                    : find_benchmark(request_.test)->staged ? 12
                                                                            : 25,
                           .bytes = size};
    return reply;
  }

  Reply round() {
    const std::size_t load = request_.gpus.size();
    for (const auto& [from, to] : request_.links) {
      const Cards ends = from == to ? Cards{card_of(from)} : Cards{card_of(from), card_of(to)};
      Reply reply =
          try_out({.cards = ends,
                   .test = from == to ? std::string(benchmark::stress_host) : request_.test,
                   .size = world_.capacity,
                   .load = load});
      if (reply.result.passed())
        reply = try_out({.cards = ends,
                         .test = std::string(stress_test),
                         .size = world_.capacity,
                         .load = load});
      else
        reply.culprit = from == to ? std::vector{from} : std::vector{from, to};
      if (!reply.result.passed()) return reply;
      world_.driven[ends] = load;
    }
    return {.result = {.result = Outcome::pass},
            .measurements = {request_.links.size(), {.value = 25, .bytes = mib}}};
  }

  Reply readings() {
    Reply reply{{.result = Outcome::pass}};
    const auto driven = std::exchange(world_.driven, {});
    for (const int card : world_.present) {
      Reading& reading = reply.readings.emplace_back(Reading{World::id_of(card).slot.value()});
      for (std::size_t i = 0; i < enum_names(Counter{}).size(); ++i) {
        const auto counter = static_cast<Counter>(i);
        std::int64_t& count = world_.counters[{card, counter}];
        for (const auto& [ends, load] : driven) {
          Trial trial{
              .cards = ends, .test = test_name(counter), .size = world_.capacity, .load = load};
          if (ends.front() == card && world_.put_through(trial)) count += 10'000;
        }
        reading.counts.push_back({counter, count});
      }
    }
    return reply;
  }

  Reply loop() {
    const bool under_load = request_.seconds > 0;
    for (std::size_t i = 0; i < request_.gpus.size(); ++i) {
      Trial trial{{cards()[i]},
                  std::string(under_load ? benchmark::nic_stress : benchmark::nic_alone),
                  world_.capacity,
                  request_.nics[i].name};
      Reply reply = try_out(trial);
      if (!reply.result.passed()) reply.culprit = {request_.gpus[i].index};
      trial.test = nic_stress_test;
      if (reply.result.passed() && under_load) reply = try_out(trial);
      if (!reply.result.passed()) return reply;
    }
    return {.result = {.result = Outcome::pass},
            .measurements = {request_.gpus.size(), {.value = 25, .bytes = mib, .samples = 1}}};
  }

  Reply as_rank() {
    if (request_.job == collective::job::load) {
      is_first_ = request_.round == 0;
      settings_ = world_.environment;
      for (const std::string& word : request_.words)
        settings_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
    const std::string transport = world_.transport_under(settings_);
    Reply reply{{.result = Outcome::pass}};
    if (is_first_ && request_.job == collective::job::finish && request_.round == 1)
      reply = try_out({.cards = cards(),
                       .test = "nccl-" + request_.test,
                       .size = request_.bytes,
                       .transport = transport});
    // As in NCCL's log, a transport is not always named by the time that it fails.
    const bool is_named = world_.nccl_names_transports && request_.job == collective::job::finish;
    reply.collective = {
        .transports = is_named ? std::vector{transport} : std::vector<std::string>{},
        .library = "nccl",
        .version = "2.29.2"};
    return reply;
  }

  Reply try_out(Trial trial) {
    if (world_.tests_before_kill-- == 0) die(trial);
    if (trial.test == world_.refused) return {{.code = Why::refused}};
    world_.put_through(trial);
    slow_ = trial.effect == Effect::slow;
    constexpr std::array outcomes{Outcome::pass, Outcome::pass, Outcome::corrupt, Outcome::error,
                                  Outcome::hang};
    return {.result = {.result = outcomes.at(static_cast<std::size_t>(trial.effect))},
            .size = trial.size};
  }

  // A real worker closes the intent of a supervisor that was killed, unless it goes down too.
  [[noreturn]] void die(Trial trial) {
    const std::string closing = probe::Journal::closing_record(request_.run);
    if (world_.kill_is_a_freeze) {
      trial.effect = Effect::hang;
      world_.reboot();
      world_.on_trial(trial);
    } else if (journal_ >= 0 && ::write(journal_, closing.data(), closing.size()) < 0) {
      throw std::runtime_error("the journal cannot be written");
    }
    throw Killed{};
  }

  World& world_;
  std::string role_;
  int journal_;
  Request request_;
  Variables settings_;
  bool is_first_ = false;
  bool slow_ = false;
};

}  // namespace

std::unique_ptr<probe::WorkerLink> World::launch(const std::string& role, int journal) {
  return std::make_unique<Worker>(*this, role, journal);
}

}  // namespace p2pdoctor::fake
