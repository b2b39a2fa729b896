#include "supervise/worker/gpu_context.hpp"

#include <algorithm>

#include "supervise/worker/mismatch.hpp"

namespace p2pdoctor::probe {
namespace {

// Two buffers take a tenth of what is free, which leaves room for a second process.
std::size_t capacity_for(std::size_t free_bytes) {
  constexpr std::size_t least = std::size_t{128} * 1024;
  return std::clamp(free_bytes / 20 / least * least, least, 64 * mebibyte);
}

}  // namespace

struct GpuContext::HostPage {
  kernels::Tally zeros;
  kernels::Tally tally;
  kernels::Meeting meeting_place;
};

GpuContext::GpuContext(int ordinal, driver::Context::Kind kind, std::size_t capacity)
    : context_(ordinal, kind),
      capacity_(capacity > 0 ? capacity : capacity_for(context_.free_memory())),
      source_(context_.allocate(capacity_ + 2 * guard_bytes)),
      target_(context_.allocate(capacity_ + 2 * guard_bytes)),
      scratch_(context_.allocate(guard_bytes)),
      host_page_(context_.allocate_host(sizeof(HostPage))) {
  host_page() = {};
}

GpuContext::HostPage& GpuContext::host_page() const {
  return *static_cast<HostPage*>(host_page_.get());
}

kernels::Meeting& GpuContext::meeting_place() const { return host_page().meeting_place; }

void GpuContext::start_fill(Address buffer, const Layout& layout) const {
  context_.launch("fill", context_.full_grid(), kernels::PatternArgs{buffer, layout, 0});
}

void GpuContext::fill(Address buffer, const Layout& layout) const {
  start_fill(buffer, layout);
  context_.wait();
}

void GpuContext::fill_source(Address buffer, const Layout& layout) const {
  fill(buffer, {layout.words, 0, layout.words, layout.key, layout.poison_key});
}

void GpuContext::poison(Address buffer, const Layout& layout) const {
  fill(buffer, {layout.words, 0, 0, layout.key, layout.poison_key});
}

void GpuContext::check(Address buffer, const Layout& layout) const {
  start_check(buffer, layout);
  finish_check(buffer, layout);
}

void GpuContext::start_check(Address buffer, const Layout& layout) const {
  clear_tally();
  context_.launch("check", context_.full_grid(), kernels::PatternArgs{buffer, layout, tally()});
}

void GpuContext::finish_check(Address buffer, const Layout& layout) const {
  const kernels::Tally counted = read_tally(context_.full_grid().blocks);
  if (counted.wrong == 0) return;
  check_on_host(layout, download(buffer, layout));
  // Right by now, but it was wrong when the transfer had been declared complete.
  throw ProbeEnded(describe_word(layout, counted.sample_index, counted.sample_word, counted.wrong));
}

std::vector<kernels::u64> GpuContext::download(Address buffer, const Layout& layout) const {
  std::vector<kernels::u64> words(layout.words);
  context_.use();
  driver::cuda().copy_anywhere(words.data(), buffer, words.size() * 8, context_.stream());
  context_.wait();
  return words;
}

void GpuContext::upload(Address buffer, const std::vector<kernels::u64>& words) const {
  context_.use();
  driver::cuda().copy_to_device(buffer, words.data(), words.size() * 8, context_.stream());
  context_.wait();
}

void GpuContext::clear_tally() const {
  host_page().tally = {};
  context_.use();
  driver::cuda().copy_to_device(tally(), &host_page().zeros, sizeof(kernels::Tally),
                                context_.stream());
}

kernels::Tally GpuContext::read_tally(unsigned blocks) const {
  context_.use();
  driver::cuda().copy_to_host(&host_page().tally, tally(), sizeof(kernels::Tally),
                              context_.stream());
  context_.wait();
  if (host_page().tally.blocks != blocks)
    throw ProbeEnded(Outcome::error, "a checking kernel did not report back");
  return host_page().tally;
}

void check_on_host(const Layout& layout, const std::vector<kernels::u64>& words) {
  if (auto mismatch = describe_buffer(layout, words)) throw ProbeEnded(std::move(*mismatch));
}

}  // namespace p2pdoctor::probe
