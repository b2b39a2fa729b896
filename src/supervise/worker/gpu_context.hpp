#pragma once

#include <stdexcept>

#include "driver/context.hpp"
#include "driver/kernels/arguments.hpp"
#include "model/results/probe_result.hpp"

namespace p2pdoctor::probe {

using driver::Address;
using kernels::Layout;

constexpr std::size_t guard_bytes = 4096;
constexpr std::size_t mebibyte = 1 << 20;

// Ends a probe early with a result other than a pass.
class ProbeEnded : public std::runtime_error {
 public:
  explicit ProbeEnded(ProbeResult result)
      : std::runtime_error(result.reason), result_(std::move(result)) {}
  ProbeEnded(Outcome outcome, const std::string& reason)
      : ProbeEnded(ProbeResult{
            .result = outcome,
            .reason = reason,
            .code = outcome == Outcome::skipped ? std::optional(Why::refused) : std::nullopt}) {}
  explicit ProbeEnded(Mismatch mismatch)
      : ProbeEnded(ProbeResult{.result = Outcome::corrupt, .mismatch = std::move(mismatch)}) {}

  [[nodiscard]] const ProbeResult& result() const { return result_; }

 private:
  ProbeResult result_;
};

// One GPU with its buffers. Its methods touch only the memory they are given, with its own kernels.
class GpuContext {
 public:
  static constexpr unsigned mailboxes = guard_bytes / 2 / kernels::mailbox_bytes;

  // Without a capacity, it takes a small part of what is free.
  explicit GpuContext(int ordinal, driver::Context::Kind kind = driver::Context::Kind::own,
                      std::size_t capacity = 0);

  [[nodiscard]] const driver::Context& context() const { return context_; }
  [[nodiscard]] std::size_t capacity() const {
    return capacity_;
  }  // of each buffer, without guards
  [[nodiscard]] Address source() const { return source_.get(); }
  [[nodiscard]] Address target() const { return target_.get(); }
  [[nodiscard]] Address tally() const { return scratch_.get(); }
  [[nodiscard]] Address mailbox() const { return scratch_.get() + guard_bytes / 2; }
  [[nodiscard]] kernels::Meeting& meeting_place() const;

  // These return once the GPU has finished.
  void fill(Address buffer, const Layout& layout) const;
  void fill_source(Address buffer, const Layout& layout) const;  // data even in the guard bands
  void poison(Address buffer, const Layout& layout) const;
  void check(Address buffer, const Layout& layout) const;  // throws ProbeEnded on a mismatch
  [[nodiscard]] std::vector<kernels::u64> download(Address buffer, const Layout& layout) const;
  void upload(Address buffer, const std::vector<kernels::u64>& words) const;

  // The same in halves, so that several GPUs can work at once.
  void start_fill(Address buffer, const Layout& layout) const;
  void start_check(Address buffer, const Layout& layout) const;
  void finish_check(Address buffer, const Layout& layout) const;

  void clear_tally() const;
  // Waits for the stream. Throws unless that many blocks have reported.
  [[nodiscard]] kernels::Tally read_tally(unsigned blocks) const;

 private:
  struct HostPage;
  [[nodiscard]] HostPage& host_page() const;

  driver::Context context_;
  std::size_t capacity_;
  driver::Owned<Address> source_;
  driver::Owned<Address> target_;
  driver::Owned<Address> scratch_;
  driver::Owned<void*> host_page_;
};

// Throws ProbeEnded unless the words are those of the layout.
void check_on_host(const Layout& layout, const std::vector<kernels::u64>& words);

}  // namespace p2pdoctor::probe
