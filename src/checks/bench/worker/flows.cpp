#include "checks/bench/worker/flows.hpp"

namespace p2pdoctor::bench {

std::vector<Flow> flows_of(const Benchmark& which, const std::vector<probe::Slot>& gpus) {
  std::vector<Flow> flows;
  const auto add = [&](const probe::Slot& starter, const Place& far, bool reads, bool timed) {
    const Place near{starter};
    flows.push_back({starter, reads ? far : near, reads ? near : far, timed});
  };
  const probe::Slot& subject = gpus.front();
  if (which.shape == Shape::local) add(subject, {subject}, false, true);
  for (const probe::Slot& gpu : gpus) {
    const bool is_subject = &gpu == &subject;
    if (which.shape == Shape::host || which.shape == Shape::all_host) {
      add(gpu, {gpu, true}, which.reads, is_subject);
      if (which.two_way) add(gpu, {gpu, true}, !which.reads, false);
    } else if (which.shape == Shape::all_to_one && !is_subject) {
      add(gpu, {subject}, which.reads, true);
    } else if (which.between_gpus() && !is_subject) {
      add(subject, {gpu}, which.reads, true);
      if (which.two_way) add(gpu, {subject}, which.reads, false);
    }
  }
  return flows;
}

}  // namespace p2pdoctor::bench
