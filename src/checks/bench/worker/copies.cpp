#include "checks/bench/worker/copies.hpp"

#include <algorithm>
#include <bit>

#include "supervise/worker/mismatch.hpp"

namespace p2pdoctor::bench {
namespace {

using driver::cuda;
using probe::guard_bytes;

// Twice the GPU's L2 cache or more, so that no measurement is the cache's. A full GPU gets less.
std::size_t usual_bytes(const GpuContext& station) {
  const auto cache = static_cast<std::size_t>(station.context().attribute(driver::cu::l2_bytes));
  return std::clamp(std::bit_ceil(2 * cache), station.capacity(), 4 * station.capacity());
}

// Beside writes to the host, reads from it are slower and less steady with large buffers, while
// with small ones a copy's start and end cost several percent. Over a coherent link the GPU's own
// cache might answer instead, so that keeps the usual size.
std::size_t two_way_bytes(const GpuContext& station, const Benchmark& which) {
  const bool by_kernel = which.method == Method::kernel;
  if (station.context().attribute(driver::cu::coherent_host) != 0 || !(by_kernel || which.reads))
    return usual_bytes(station);
  return std::min(station.capacity(), (by_kernel ? 10 : 32) * probe::mebibyte);
}

// Four 16-byte accesses for each thread. Many short blocks end more evenly than a few long ones.
driver::Grid stretch_grid(std::size_t bytes) {
  constexpr unsigned threads = 512;
  return {static_cast<unsigned>((bytes - 1) / (std::size_t{threads} * 64) + 1), threads};
}

std::size_t whole_pages(std::size_t bytes) {
  return (bytes + guard_bytes - 1) / guard_bytes * guard_bytes;
}

}  // namespace

std::size_t Copies::warm_up_bytes() const {
  return std::max<std::size_t>(bytes_ / 16 / 16 * 16, 16);
}

// The warm-up copy lands behind the guard band, so it cannot hide what the timed copy loses.
std::size_t Copies::slice_bytes() const {
  return whole_pages(bytes_ + 2 * guard_bytes + warm_up_bytes());
}

bool Copies::paired_in_one_kernel() const {
  return case_.method == Method::kernel && case_.two_way && !case_.between_gpus();
}

void Copies::choose_size(const std::vector<Flow>& flows, const probe::Request& request) {
  std::map<std::pair<int, bool>, std::pair<Place, std::size_t>> slices;
  for (const Flow& flow : flows) {
    for (const Place& place : {flow.source, flow.destination})
      ++slices.try_emplace(place.key(), place, 0).first->second.second;
  }
  const GpuContext& subject = contexts_.station(request.gpus.front());
  const bool fast =
      case_.shape == Shape::local || request.over_nvlink;  // a copy should last a millisecond or so
  bytes_ = request.bytes > 0 ? static_cast<std::size_t>(request.bytes)
                             : usual_bytes(subject) * (fast ? 4 : 1);
  if (case_.two_way && case_.with_host() && request.bytes <= 0)
    bytes_ = two_way_bytes(subject, case_);
  if (case_.series == Series::quick) bytes_ = std::min(subject.capacity(), 16 * probe::mebibyte);
  if (case_.method == Method::tiny_copies) bytes_ = 16;
  for (const auto& [key, use] : slices) {
    while (bytes_ > guard_bytes &&
           use.second * slice_bytes() > buffers_.room_at(contexts_, use.first))
      bytes_ = bytes_ / 2 / 16 * 16;
  }
  // Short copies are repeated, since events resolve only about a microsecond.
  repeats_ = static_cast<int>(std::clamp<std::size_t>(probe::mebibyte / bytes_, 1, 32));

  std::vector<std::pair<Place, std::size_t>> needs;
  needs.reserve(slices.size());
  // Pinning is slow, so room for a two-way case is pinned at once.
  const std::size_t least_host_slices = case_.series == Series::quick ? 1 : 2;
  for (const auto& [key, use] : slices)
    needs.emplace_back(
        use.first, std::max(use.second, use.first.host ? least_host_slices : 1) * slice_bytes());
  buffers_.prepare(contexts_, needs);
}

Copies::Copies(probe::PeerContexts& contexts, BenchBuffers& buffers, const probe::Request& request,
               const Benchmark& which)
    : contexts_(contexts), buffers_(buffers), case_(which) {
  choose_size(flows_of(which, request.gpus), request);
}

void Copies::fill(const probe::Request& request) {
  static unsigned round = 0;
  for (const Flow& flow : flows_of(case_, request.gpus)) {
    const Track& track = tracks_.emplace_back(Track{
        flow, probe::layout_for(request, probe::bench_stream, round++, bytes_),
        buffers_.lend(flow.source, slice_bytes()), buffers_.lend(flow.destination, slice_bytes()),
        &buffers_.lend_lane(contexts_, flow.starter)});
    contexts_.station(flow.source.gpu).fill_source(track.source, track.layout);
  }
}

// The cases that only read or only write.
void Copies::touch(const Track& track, bool warm_up) const {
  const GpuContext& station = contexts_.station(track.flow.starter);
  const probe::Layout& layout = track.layout;
  const bool reads = case_.method == Method::loads;
  const std::size_t words = (warm_up ? warm_up_bytes() : bytes_) / 8;
  // A read warms up on the end, which has left the cache by the time that it is timed.
  const std::size_t first = warm_up && !reads ? layout.words : layout.end - words;
  station.context().launch(
      reads ? "read_stretch" : "write_stretch", stretch_grid(words * 8),
      kernels::StretchArgs{(reads ? track.source : track.destination) + first * 8, layout.key,
                           first, words, station.tally()},
      track.lane->stream.get());
}

void Copies::check(const Track& track) const {
  const GpuContext& owner = contexts_.station(track.flow.destination.gpu);
  if (case_.method != Method::loads) return owner.check(track.destination, track.layout);
  const kernels::Tally tally =
      owner.read_tally(stretch_grid(warm_up_bytes()).blocks +
                       static_cast<unsigned>(repeats_) * stretch_grid(bytes_).blocks);
  if (tally.wrong > 0)
    throw probe::ProbeEnded(
        probe::describe_word(track.layout, tally.sample_index, tally.sample_word, tally.wrong));
}

void Copies::copy(const Track& track, bool warm_up) const {
  if (case_.method == Method::loads || case_.method == Method::stores) return touch(track, warm_up);
  const auto args_of = [&](const Track& of) {
    kernels::CopyArgs args = probe::payload(of.destination, of.source, of.layout);
    return warm_up ? kernels::CopyArgs{of.destination + of.layout.words * 8, args.source,
                                       warm_up_bytes()}
                   : args;
  };
  const kernels::CopyArgs args = args_of(track);
  const Flow& flow = track.flow;
  const driver::Context& context = contexts_.station(flow.starter).context();
  Handle stream = track.lane->stream.get();
  if (paired_in_one_kernel()) {
    const kernels::CopyArgs other = args_of(*std::next(&track));
    const driver::Grid grid{context.full_grid().blocks * 2, 1024};
    context.launch(
        "copy_both_ways", grid,
        flow.destination.host ? kernels::TwoWayArgs{args, other} : kernels::TwoWayArgs{other, args},
        stream);
  } else if (case_.method == Method::kernel) {
    context.launch("copy_wide", context.full_grid(), args, stream);
  } else if (case_.method == Method::bulk) {
    const auto pieces = static_cast<unsigned>((args.bytes - 1) / kernels::bulk_piece_bytes + 1);
    context.launch("copy_bulk", {pieces, 1}, args, stream);
  } else if (flow.source.host) {
    cuda().copy_to_device(args.destination, reinterpret_cast<const void*>(args.source), args.bytes,
                          stream);
  } else if (flow.destination.host) {
    cuda().copy_to_host(reinterpret_cast<void*>(args.destination), args.source, args.bytes, stream);
  } else if (case_.shape == Shape::local) {
    cuda().copy_on_device(args.destination, args.source, args.bytes, stream);
  } else {
    cuda().copy_peer(args.destination, contexts_.station(flow.destination.gpu).context().handle(),
                     args.source, contexts_.station(flow.source.gpu).context().handle(), args.bytes,
                     stream);
  }
}

void Copies::enqueue(const Track& track, unsigned long long gate_value) {
  const GpuContext& station = contexts_.station(track.flow.starter);
  Handle stream = track.lane->stream.get();
  station.context().launch(
      "gate", {1, 1},
      kernels::GateArgs{reinterpret_cast<Address>(&buffers_.gate(station)), gate_value, 1 << 20},
      stream);
  copy(track, true);
  cuda().event_record(track.lane->start.get(), stream);
  // Flows that only compete go on for longer, so that the timed one never has the link to itself.
  for (int i = 0; i < repeats_ * (track.flow.timed ? 1 : 2); ++i) copy(track, false);
  cuda().event_record(track.lane->end.get(), stream);
}

double Copies::measurement() const {
  double longest = 0;
  double copies = 0;
  for (const Track& track : tracks_) {
    if (!track.flow.timed) continue;
    float milliseconds = 0;
    contexts_.station(track.flow.starter).context().use();
    cuda().event_elapsed(&milliseconds, track.lane->start.get(), track.lane->end.get());
    longest = std::max(longest, milliseconds / 1e3);
    copies += repeats_;
  }
  if (longest <= 0) throw probe::ProbeEnded(Outcome::skipped, "the GPU's clock did not advance");
  return case_.method == Method::tiny_copies ? longest / copies * 1e6
                                             : copies * static_cast<double>(bytes_) / longest / 1e9;
}

double Copies::sample(const std::function<void()>& meanwhile) {
  for (const Track& track : tracks_) {
    const GpuContext& owner = contexts_.station(track.flow.destination.gpu);
    if (case_.method == Method::loads) {
      owner.clear_tally();
      owner.context().wait();
    } else {
      owner.poison(track.destination, track.layout);
    }
  }
  volatile unsigned long long& gate =
      buffers_.gate(contexts_.station(tracks_.front().flow.starter));
  const unsigned long long open = gate + 1;
  for (std::size_t i = 0; i < tracks_.size(); i += paired_in_one_kernel() ? 2U : 1U)
    enqueue(tracks_[i], open);
  gate = open;
  if (meanwhile) meanwhile();
  for (const Track& track : tracks_) {
    contexts_.station(track.flow.starter).context().use();
    cuda().stream_wait(track.lane->stream.get());
  }
  for (const Track& track : tracks_) {
    being_checked_ = track.flow;
    check(track);
  }
  being_checked_.reset();
  return measurement();
}

// One flow's stray writes can spoil another's destination, so each is tried on its own.
std::optional<Flow> Copies::find_culprit(const ProbeResult& failure) {
  const bool only_bits = failure.mismatch && failure.mismatch->kind == MismatchKind::flipped_bits;
  if (!failure.mismatch || tracks_.size() == 1 || only_bits || paired_in_one_kernel())
    return being_checked_;
  for (Track track : std::exchange(tracks_, {})) {
    track.flow.timed = true;
    tracks_ = {track};
    try {
      contexts_.station(track.flow.source.gpu).fill_source(track.source, track.layout);
      sample();
    } catch (const probe::ProbeEnded&) {
      return being_checked_;
    }
  }
  return std::nullopt;
}

}  // namespace p2pdoctor::bench
