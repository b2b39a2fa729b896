#pragma once

// What the handles of the stand-in libibverbs point to. Each begins with what callers may read.

#include <cerrno>
#include <deque>
#include <map>
#include <mutex>

#include "cuda/dma.hpp"
#include "verbs/abi.hpp"

namespace sim::verbs {

struct Device : ibv_device {
  int nic = 0;
};

struct Adapter : ibv_context {
  const Nic* nic = nullptr;
};

struct Domain {
  Adapter* adapter;
};

struct Region : ibv_mr {
  const Domain* domain = nullptr;
  u64 iova = 0;
  unsigned rights = 0;
  std::size_t locked = 0;  // the bytes that count against the limit
  dma::Memory memory;
};

struct Queue {
  Adapter* adapter;
  std::size_t room;
  std::deque<ibv_wc> completions{};
  bool overrun = false;
};

struct Request {
  ibv_send_wr work;
  std::vector<ibv_sge> pieces;
};

// The requests of one call. They are carried out when their queue is next polled.
struct Chain {
  std::vector<Request> requests;
  bool in_company = false;
};

struct QueuePair : ibv_qp {
  const Domain* domain = nullptr;
  ibv_qp_init_attr setup{};
  ibv_qp_attr attributes{};
  std::deque<Chain> posted;
  std::size_t outstanding = 0;  // requests whose completion has not been polled
  bool stuck = false;

  [[nodiscard]] const Nic& nic() const { return *domain->adapter->nic; }
};

// All that the process has made. Every call holds the mutex.
struct Objects {
  std::mutex mutex;
  std::map<u32, Region> regions;   // by key
  std::map<u32, QueuePair> pairs;  // by number
  u32 last_number = 0x100;
};

inline Objects& objects() {
  static auto* const all = new Objects;
  return *all;
}

inline std::nullptr_t fail_with(int error) {
  errno = error;
  return nullptr;
}

inline int path_mtu_of(const Nic& nic) { return nic.ethernet() ? 3 : 5; }  // 1024 or 4096 bytes

int post_send(QueuePair* pair, ibv_send_wr* work, ibv_send_wr** refused);
int poll_cq(Queue* queue, int most, ibv_wc* completions);

}  // namespace sim::verbs
