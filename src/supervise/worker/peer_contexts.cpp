#include "supervise/worker/peer_contexts.hpp"

#include <algorithm>

namespace p2pdoctor::probe {

GpuContext& PeerContexts::station(const Slot& slot) {
  return stations_.try_emplace(slot.index, slot.ordinal).first->second;
}

void PeerContexts::connect(const Request& request) {
  std::vector<PairId> links;
  links.reserve(request.gpus.size());
  for (const Slot& slot : request.gpus) links.push_back({request.gpus.front().index, slot.index});
  connect(request, links);
}

void PeerContexts::connect(const Request& request, const std::vector<PairId>& links) {
  // Contexts on one GPU cannot be peers, and reach each other's memory all the same.
  if (request.loopback) return;
  std::set<std::pair<int, int>> wanted;
  for (const PairId link : links) {
    if (link.from != link.to) wanted.insert(std::minmax(link.from, link.to));
  }
  if (wanted == connected_) return;
  disconnect();
  const auto context_of = [&](int index) -> const driver::Context& {
    return station(*std::ranges::find(request.gpus, index, &Slot::index)).context();
  };
  for (const auto& [low, high] : wanted) {
    for (const auto& [accessor, owner] : {std::pair(low, high), std::pair(high, low)}) {
      int offered = 0;
      driver::cuda().can_access_peer(&offered, context_of(accessor).device(),
                                     context_of(owner).device());
      if (offered == 0)
        throw ProbeEnded(Outcome::skipped,
                         "access is offered one way only, so copies would go through the host");
      peerings_.push_back(context_of(accessor).enable_peer(context_of(owner)));
    }
  }
  connected_ = wanted;
}

void PeerContexts::disconnect() {
  peerings_.clear();
  connected_.clear();
}

Layout layout_for(const Request& request, unsigned stream, unsigned round, std::size_t bytes,
                  unsigned skew) {
  const auto key = [&](unsigned for_round) {
    return kernels::make_key(static_cast<unsigned>(request.run),
                             static_cast<unsigned>(request.gpus.front().index),
                             static_cast<unsigned>(request.gpus.back().index), stream, for_round);
  };
  const kernels::u64 begin = guard_bytes / 8 + skew;
  return {(bytes + 2 * guard_bytes) / 8, begin, begin + bytes / 8,
          key(round % kernels::poison_round), key(kernels::poison_round)};
}

Trial::Trial(PeerContexts& contexts, const Request& request, Probe probe)
    : request_(request),
      from_(contexts.station(request.gpus.front())),
      to_(contexts.station(request.gpus.back())),
      probe_(probe),
      round_(static_cast<unsigned>(request.round)) {}

std::array<std::size_t, 2> Trial::sizes() const {
  const auto at_most = static_cast<std::size_t>(bulk_bytes(probe_));
  return {first_contact_bytes, std::min({at_most, from_.capacity(), to_.capacity()})};
}

Layout Trial::next_layout(std::size_t bytes, unsigned skew) {
  return layout_for(request_, static_cast<unsigned>(probe_), round_++, bytes, skew);
}

// The GPU that starts the copy comes last: where contexts take turns, each change costs time.
void Trial::prepare(const GpuContext& sender, const GpuContext& receiver,
                    const Layout& layout) const {
  if (&sender == &from_) receiver.poison(receiver.target(), layout);
  sender.fill_source(sender.source(), layout);
  if (&sender != &from_) receiver.poison(receiver.target(), layout);
}

void Trial::verify(const GpuContext& owner, Address buffer, const Layout& layout) {
  owner.check(buffer, layout);
  checked_bytes_ += static_cast<std::int64_t>((layout.end - layout.begin) * 8);
}

}  // namespace p2pdoctor::probe
