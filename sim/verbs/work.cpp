#include <algorithm>
#include <optional>

#include "verbs/objects.hpp"

namespace sim::verbs {
namespace {

// A completion's status, with the code that mlx5 gives beside it.
struct Ending {
  int status;
  u32 vendor_error;
};
constexpr Ending succeeded{0, 0};
constexpr Ending local_protection{4, 81};
constexpr Ending flushed{5, 249};
constexpr Ending invalid_request{9, 138};
constexpr Ending remote_access{10, 136};
constexpr Ending retries_exceeded{12, 129};

// Whether what the pair sends comes back to its own port. There is nothing else on the network.
bool loops_back(const QueuePair& pair) {
  const Nic& nic = pair.nic();
  const ibv_ah_attr& to = pair.attributes.ah_attr;
  return nic.loopback && nic.state == "active" && (nic.ethernet() || to.dlid == nic.lid()) &&
         (to.is_global == 0 || (to.dgid == nic.gids().at(to.sgid_index)));
}

const QueuePair* responder_of(const QueuePair& pair) {
  const auto found = objects().pairs.find(pair.attributes.dest_qp_num);
  if (found == objects().pairs.end() || !loops_back(pair)) return nullptr;
  const QueuePair& other = found->second;
  const bool answers = (other.state == State::receiving || other.state == State::sending) &&
                       &other.nic() == &pair.nic() && loops_back(other) &&
                       other.attributes.dest_qp_num == pair.qp_num &&
                       other.attributes.rq_psn == pair.attributes.sq_psn;
  return answers ? &other : nullptr;
}

std::optional<dma::Memory> translate(const QueuePair& pair, u32 key, u64 address, std::size_t bytes,
                                     unsigned rights) {
  const auto found = objects().regions.find(key);
  if (found == objects().regions.end()) return {};
  const Region& region = found->second;
  const u64 offset = address - region.iova;
  if (region.domain != pair.domain || (region.rights & rights) != rights ||
      offset > region.length || bytes > region.length - offset)
    return {};
  return dma::Memory{region.memory.data + offset, region.memory.on_gpu, region.memory.probe};
}

// Gives nothing if the request never ends.
std::optional<Ending> carry_out(const QueuePair& pair, const Request& request, dma::Burst& burst) {
  if (pair.state == State::error) return flushed;
  const QueuePair* responder = responder_of(pair);
  if (!responder) return retries_exceeded;
  const bool reads = request.work.opcode == rdma_read;
  const unsigned right = reads ? remote_read : remote_write;
  if (reads && responder->attributes.max_dest_rd_atomic == 0) return invalid_request;
  if ((responder->attributes.qp_access_flags & right) == 0) return remote_access;
  u64 address = request.work.remote_addr;
  for (const ibv_sge& piece : request.pieces) {
    const auto local =
        translate(pair, piece.lkey, piece.addr, piece.length, reads ? local_write : 0U);
    if (!local) return local_protection;
    const auto remote = translate(*responder, request.work.rkey, address, piece.length, right);
    if (!remote) return remote_access;
    const dma::Outcome outcome =
        burst.copy(reads ? *local : *remote, reads ? *remote : *local, piece.length);
    if (outcome == dma::Outcome::stuck) return {};
    if (outcome == dma::Outcome::refused) return local_protection;
    address += piece.length;
  }
  return succeeded;
}

void complete(QueuePair& pair, const ibv_send_wr& work, Ending ending) {
  constexpr u32 signalled = 2;
  if (ending.status != 0) pair.state = State::error;
  if (ending.status == 0 && pair.setup.sq_sig_all == 0 && (work.send_flags & signalled) == 0) {
    --pair.outstanding;
    return;
  }
  Queue& queue = *pair.setup.send_cq;
  if (queue.completions.size() == queue.room) queue.overrun = true;
  queue.completions.push_back({.wr_id = work.wr_id,
                               .status = ending.status,
                               .opcode = work.opcode == rdma_read ? 2 : 1,
                               .vendor_err = ending.vendor_error,
                               .qp_num = pair.qp_num});
}

void work_off(QueuePair& pair) {
  for (; !pair.stuck && !pair.posted.empty(); pair.posted.pop_front()) {
    std::vector<Request>& requests = pair.posted.front().requests;
    dma::Burst burst(pair.nic().index, pair.posted.front().in_company);
    for (auto request = requests.begin(); request != requests.end(); ++request) {
      const auto ending = carry_out(pair, *request, burst);
      if (!ending) {
        pair.stuck = true;
        requests.erase(requests.begin(), request);
        return;
      }
      complete(pair, request->work, *ending);
    }
  }
}

// Whether another NIC has work outstanding, which then has company too.
bool join_others(const QueuePair& pair) {
  bool any = false;
  for (auto& [number, other] : objects().pairs) {
    if (&other.nic() == &pair.nic() || other.outstanding == 0) continue;
    any = true;
    for (Chain& chain : other.posted) chain.in_company = true;
  }
  return any;
}

int check_request(const QueuePair& pair, const ibv_send_wr& work) {
  if ((pair.state != State::sending && pair.state != State::error) ||
      (work.opcode != rdma_write && work.opcode != rdma_read) ||
      static_cast<u32>(work.num_sge) > pair.setup.cap.max_send_sge)
    return EINVAL;
  return pair.outstanding < pair.setup.cap.max_send_wr ? 0 : ENOMEM;
}

}  // namespace

int post_send(QueuePair* pair, ibv_send_wr* work, ibv_send_wr** refused) {
  const std::lock_guard lock(objects().mutex);
  Chain& chain = pair->posted.emplace_back();
  chain.in_company = join_others(*pair);
  for (; work; work = work->next) {
    if (const int error = check_request(*pair, *work)) {
      *refused = work;
      return error;
    }
    chain.requests.push_back({*work, {work->sg_list, work->sg_list + work->num_sge}});
    ++pair->outstanding;
  }
  return 0;
}

int poll_cq(Queue* queue, int most, ibv_wc* completions) {
  const std::lock_guard lock(objects().mutex);
  for (auto& [number, pair] : objects().pairs) {
    if (pair.setup.send_cq == queue) work_off(pair);
  }
  if (queue->overrun) return -1;
  int count = 0;
  for (; count < most && !queue->completions.empty(); queue->completions.pop_front()) {
    completions[count++] = queue->completions.front();
    --objects().pairs.at(queue->completions.front().qp_num).outstanding;
  }
  return count;
}

}  // namespace sim::verbs
