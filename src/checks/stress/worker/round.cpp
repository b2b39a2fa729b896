#include "checks/stress/worker/round.hpp"

#include <deque>
#include <thread>

#include "base/text.hpp"
#include "checks/stress/jobs.hpp"
#include "checks/stress/worker/track.hpp"
#include "supervise/worker_link.hpp"

namespace p2pdoctor::stress {
namespace {

using Tracks = std::vector<Track*>;

struct Sizes {
  std::size_t host;
  std::size_t peer;
};

// A copy lasts a few milliseconds, so that filling, checking and launching leave the links idle
// for little of the time.
Sizes prepare_buffers(probe::PeerContexts& contexts, bench::BenchBuffers& buffers,
                      const probe::Request& request) {
  Sizes sizes{SIZE_MAX, SIZE_MAX};
  for (const probe::Slot& gpu : request.gpus) {
    const std::size_t capacity = contexts.station(gpu).capacity();
    const std::size_t eighth =
        buffers.room_at(contexts, {gpu}) / 8 / probe::guard_bytes * probe::guard_bytes;
    sizes.host = std::min({sizes.host, capacity, eighth});
    sizes.peer = std::min({sizes.peer, capacity * (request.over_nvlink ? 16 : 2), 2 * eighth});
  }
  if (sizes.host == 0) throw probe::ProbeEnded(Outcome::skipped, "too little GPU memory is free");
  std::vector<std::pair<bench::Place, std::size_t>> needs;
  for (const probe::Slot& gpu : request.gpus) {
    needs.emplace_back(bench::Place{gpu},
                       2 * (Track::buffer_bytes(sizes.host) + Track::buffer_bytes(sizes.peer)));
    needs.emplace_back(bench::Place{gpu, true}, 2 * sizes.host);
  }
  buffers.prepare(contexts, needs);
  return sizes;
}

class Traffic {
 public:
  Traffic(probe::PeerContexts& contexts, bench::BenchBuffers& buffers,
          const probe::Request& request)
      : request_(request), gate_(buffers.gate(contexts.station(request.gpus.front()))) {
    contexts.connect(request, request.links);
    const Sizes sizes = prepare_buffers(contexts, buffers, request);
    for (const PairId link : request.links) {
      all_.push_back(&tracks_.emplace_back(contexts, buffers, request, link,
                                           *find_benchmark(request.test),
                                           link.from == link.to ? sizes.host : sizes.peer));
    }
  }

  probe::Reply run() {
    probe::Reply reply{{.result = Outcome::pass}};
    try {
      drive();
    } catch (const probe::ProbeEnded& ended) {
      reply = {ended.result()};
      if (suspect_) reply.culprit = suspect_->gpus();
      if (reply.result.mismatch && crowded_)
        reply.result.reason = "while other links were busy too";
    }
    for (const Track& track : tracks_) reply.measurements.push_back(track.measurement());
    return reply;
  }

 private:
  void drive() {
    for (Track* track : request_.round == job::each_alone_first ? all_ : Tracks{}) {
      if (track->with_host()) continue;
      round({track}, true);
      track->time_as_alone();
    }
    crowded_ = all_.size() > 1;
    // Three rounds give a median that one hiccup cannot move.
    const auto until = probe::after(probe::Seconds(request_.seconds));
    for (int rounds = 0; rounds < 3 || probe::Clock::now() < until; ++rounds) round(all_, true);
    round(all_, false);
  }

  void round(const Tracks& tracks, bool more) {
    for (Track* track : tracks) track->start_fill(more);
    for (const Track* track : tracks) track->finish_fill();
    const kernels::GateArgs gate{reinterpret_cast<driver::Address>(&gate_), gate_ + 1, 1 << 20};
    for (Track* track : tracks) track->launch(gate);
    gate_ = gate.open;
    wait(tracks);
    // A GPU checks one buffer at a time, and has at most one of each kind.
    for (const bool of_host : {false, true}) {
      for (const Track* track : tracks) {
        if (track->with_host() == of_host) track->start_check();
      }
      for (Track* track : tracks) {
        suspect_ = track;
        if (track->with_host() == of_host) track->finish_check();
      }
    }
    suspect_ = nullptr;
  }

  // Waiting here, and not in the driver, shows which copy is the one that never ends.
  void wait(Tracks flying) {
    const auto began = probe::Clock::now();
    while (std::erase_if(flying, std::mem_fn(&Track::has_landed)), !flying.empty()) {
      const probe::Seconds waited = probe::Clock::now() - began;
      if (waited.count() > request_.patience) {
        suspect_ = flying.size() == 1 ? flying.front() : nullptr;
        throw probe::ProbeEnded(Outcome::hang, "a copy never ended");
      }
      waited < std::chrono::milliseconds(10)
          ? std::this_thread::yield()
          : std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }

  const probe::Request& request_;
  volatile unsigned long long& gate_;
  std::deque<Track> tracks_;
  Tracks all_;
  const Track* suspect_ = nullptr;
  bool crowded_ = false;
};

}  // namespace

void add_jobs(probe::Jobs& jobs) {
  jobs[job::round] = [buffers = std::make_shared<bench::BenchBuffers>()](
                         probe::PeerContexts& contexts, const probe::Request& request) {
    return Traffic(contexts, *buffers, request).run();
  };
}

}  // namespace p2pdoctor::stress
