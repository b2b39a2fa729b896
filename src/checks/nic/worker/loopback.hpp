#pragma once

#include "checks/nic/worker/card.hpp"
#include "supervise/protocol.hpp"

namespace p2pdoctor::rdma {

// Registered memory, from some place in it on.
struct Span {
  const Region& region;
  Address start;
};

// Two queue pairs on one port, connected to each other by the port's own address. Nothing that they
// send is for another machine.
class Loopback {
 public:
  static constexpr std::size_t most_bytes = 32 * probe::mebibyte;  // in one transfer

  explicit Loopback(const probe::NicSlot& nic);

  [[nodiscard]] const Card& card() const { return card_; }

  void start_write(const Span& from, const Span& to, std::size_t bytes);
  bool is_idle();  // throws ProbeEnded if something has failed
  // A write's completion does not say that it has reached GPU memory. A read behind it does.
  void flush(const Span& written);

 private:
  void connect(ibv::QueuePair* pair, const ibv::QueuePair* peer, const probe::NicSlot& nic) const;
  void post(int operation, const Span& local, const Span& remote, std::size_t bytes);

  Card card_;
  Owned<ibv::Queue*> queue_;
  Owned<ibv::QueuePair*> sender_;
  Owned<ibv::QueuePair*> receiver_;
  ibv::u64 flushed_word_ = 0;
  Region flush_region_;
  int outstanding_ = 0;
};

}  // namespace p2pdoctor::rdma
