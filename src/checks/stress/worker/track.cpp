#include "checks/stress/worker/track.hpp"

#include <algorithm>

namespace p2pdoctor::stress {
namespace {

using driver::cuda;

probe::Request narrowed_to(probe::Request request, PairId link) {
  const auto slot = [&](int index) {
    return *std::ranges::find(request.gpus, index, &probe::Slot::index);
  };
  request.gpus = {slot(link.from), slot(link.to)};
  return request;
}

}  // namespace

Track::Track(probe::PeerContexts& contexts, bench::BenchBuffers& buffers,
             const probe::Request& request, PairId link, const Benchmark& mode, std::size_t bytes)
    : mode_(mode),
      link_(link),
      pair_(narrowed_to(request, link)),
      bytes_(bytes),
      starter_(contexts.station(pair_.gpus[0])),
      sender_(contexts.station(pair_.gpus[mode.reads ? 1 : 0])),
      receiver_(contexts.station(pair_.gpus[mode.reads ? 0 : 1])),
      source_(buffers.lend({pair_.gpus[mode.reads ? 1 : 0]}, buffer_bytes(bytes))),
      target_(buffers.lend({pair_.gpus[mode.reads ? 0 : 1]}, buffer_bytes(bytes))),
      lanes_{&buffers.lend_lane(contexts, pair_.gpus[0])} {
  receiver_.poison(target_, probe::layout_for(pair_, probe::stress_stream, 0, bytes_));
  if (!with_host()) return;
  for (driver::Address& place : parking_) place = buffers.lend({pair_.gpus[0], true}, bytes_);
  lanes_.push_back(&buffers.lend_lane(contexts, pair_.gpus[0]));
}

std::vector<int> Track::gpus() const {
  return with_host() ? std::vector{link_.from} : std::vector{link_.from, link_.to};
}

void Track::start_fill(bool more) {
  // Host memory is not poisoned, so its data must not repeat from one round to the next.
  static unsigned next_run = 0;
  if (round_ % kernels::poison_round == 0) variant_ = ++next_run;
  const std::optional<probe::Layout> left = leaving_;
  leaving_.reset();
  if (more) {
    leaving_ = probe::layout_for(pair_, probe::stress_stream, round_, bytes_);
    leaving_->key ^= kernels::u64{variant_ & 0x7fff} << kernels::run_shift;
    sender_.start_fill(source_, *leaving_);
  }
  arriving_ = with_host() ? left : leaving_;
  ++round_;
}

void Track::copy() const {
  const driver::Context& context = starter_.context();
  driver::Handle stream = lanes_.front()->stream.get();
  const kernels::CopyArgs args = probe::payload(target_, source_, arriving_.value());
  if (with_host()) {
    cuda().copy_to_device(args.destination, reinterpret_cast<void*>(parking_.at(round_ % 2)),
                          bytes_, stream);
  } else if (mode_.method == Method::kernel) {
    context.launch("copy_wide", context.full_grid(), args, stream);
  } else {
    cuda().copy_peer(args.destination, receiver_.context().handle(), args.source,
                     sender_.context().handle(), bytes_, stream);
  }
}

void Track::launch(const kernels::GateArgs& gate) {
  for (const bench::Lane* lane : lanes_)
    starter_.context().launch("gate", {1, 1}, gate, lane->stream.get());
  if (with_host() && leaving_) {
    cuda().copy_to_host(reinterpret_cast<void*>(parking_.at((round_ + 1) % 2)),
                        source_ + probe::guard_bytes, bytes_, lanes_.back()->stream.get());
  }
  if (!arriving_) return;
  const bench::Lane& lane = *lanes_.front();
  cuda().event_record(lane.start.get(), lane.stream.get());
  copy();
  cuda().event_record(lane.end.get(), lane.stream.get());
}

bool Track::has_landed() const {
  starter_.context().use();
  return std::ranges::all_of(lanes_, [](const bench::Lane* lane) {
    const int status = cuda().stream_query.attempt(lane->stream.get());
    if (status != 0 && status != driver::cu::not_ready)
      driver::throw_call_failed(cuda().stream_query.symbol(), status);
    return status == 0;
  });
}

void Track::start_check() const {
  if (arriving_) receiver_.start_check(target_, *arriving_);
}

void Track::finish_check() {
  if (!arriving_) return;
  receiver_.finish_check(target_, *arriving_);
  checked_ += static_cast<std::int64_t>(bytes_) * (with_host() ? 2 : 1);
  float milliseconds = 0;
  starter_.context().use();
  cuda().event_elapsed(&milliseconds, lanes_.front()->start.get(), lanes_.front()->end.get());
  if (milliseconds > 0 && leaving_)
    rates_.push_back(static_cast<double>(bytes_) / milliseconds / 1e6);
}

void Track::time_as_alone() {
  if (!rates_.empty()) alone_ = rates_.back();
  rates_.clear();
}

Measurement Track::measurement() const {
  Measurement measurement{
      .bytes = checked_, .samples = static_cast<int>(rates_.size()), .alone = alone_};
  std::vector<double> rates = rates_;
  std::ranges::sort(rates);
  if (!rates.empty()) measurement.value = rates[rates.size() / 2];
  return measurement;
}

}  // namespace p2pdoctor::stress
