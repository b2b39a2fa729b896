#pragma once

// The structs of libibverbs, as far as the stand-in reads or writes them.

#include <array>
#include <cstdint>

#include "description.hpp"

namespace sim::verbs {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

enum Right : unsigned { local_write = 1, remote_write = 2, remote_read = 4, remote_atomic = 8 };
enum Opcode : int { rdma_write = 0, rdma_read = 4 };
enum class State : int { reset = 0, init = 1, receiving = 2, sending = 3, error = 6 };

struct ibv_device {
  std::array<void*, 2> ops{};
  int node_type = 1;  // a channel adapter
  int transport_type = 0;
  std::array<char, 64> name{};
};

struct ibv_sge {
  u64 addr;
  u32 length, lkey;
};

struct ibv_send_wr {
  u64 wr_id;
  ibv_send_wr* next;
  ibv_sge* sg_list;
  int num_sge, opcode;
  u32 send_flags, imm_data;
  u64 remote_addr;
  u32 rkey;
};

struct ibv_wc {
  u64 wr_id = 0;
  int status = 0, opcode = 0;
  u32 vendor_err = 0, byte_len = 0, imm_data = 0, qp_num = 0;
  std::array<u32, 4> rest{};
};

struct Queue;
struct QueuePair;

struct ibv_context {
  ibv_device* device = nullptr;
  std::array<void*, 11> earlier_ops{};
  int (*poll_cq)(Queue*, int, ibv_wc*) = nullptr;
  std::array<void*, 13> later_ops{};
  int (*post_send)(QueuePair*, ibv_send_wr*, ibv_send_wr**) = nullptr;
};

struct ibv_mr {
  void *context = nullptr, *pd = nullptr, *addr = nullptr;
  std::size_t length = 0;
  u32 handle = 0, lkey = 0, rkey = 0;
};

struct ibv_qp {
  void* context = nullptr;
  std::array<void*, 5> links{};
  u32 handle = 0, qp_num = 0;
  State state = State::reset;
};

struct ibv_port_attr {
  int state = 0, max_mtu = 0, active_mtu = 0, gid_tbl_len = 0;
  u32 port_cap_flags = 0, max_msg_sz = 0, bad_pkey_cntr = 0, qkey_viol_cntr = 0;
  u16 pkey_tbl_len = 0, lid = 0, sm_lid = 0;
  std::array<u8, 7> rates{};
  u8 phys_state = 0, link_layer = 0, flags = 0;
};

struct ibv_qp_cap {
  u32 max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data;
};

struct ibv_qp_init_attr {
  void* qp_context;
  Queue *send_cq, *recv_cq;
  void* srq;
  ibv_qp_cap cap;
  int qp_type, sq_sig_all;
};

struct alignas(8) ibv_ah_attr {
  Gid dgid;
  u32 flow_label;
  u8 sgid_index, hop_limit, traffic_class, padding;
  u16 dlid;
  u8 sl, src_path_bits, static_rate, is_global, port_num;
};

struct ibv_qp_attr {
  State qp_state, cur_qp_state;
  int path_mtu, path_mig_state;
  u32 qkey, rq_psn, sq_psn, dest_qp_num, qp_access_flags;
  ibv_qp_cap cap;
  ibv_ah_attr ah_attr, alt_ah_attr;
  u16 pkey_index, alt_pkey_index;
  u8 en_sqd_async_notify, sq_draining, max_rd_atomic, max_dest_rd_atomic, min_rnr_timer, port_num;
};

}  // namespace sim::verbs
