#pragma once

// The part of libibverbs that we use. A struct that the library allocates is declared only as far
// as we read it. tests/system/test_verbs_declarations.py compares this file with rdma-core's
// verbs.h.

#include <array>
#include <cstddef>
#include <cstdint>

#include "driver/library.hpp"

namespace p2pdoctor::driver {

namespace ibv {
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

constexpr int transport_ib = 0;           // IBV_TRANSPORT_IB
constexpr int port_active = 4;            // IBV_PORT_ACTIVE
constexpr int local_write = 1;            // IBV_ACCESS_LOCAL_WRITE
constexpr int remote_write = 2;           // IBV_ACCESS_REMOTE_WRITE
constexpr int remote_read = 4;            // IBV_ACCESS_REMOTE_READ
constexpr int relaxed_order = 1 << 20;    // IBV_ACCESS_RELAXED_ORDERING
constexpr int reliable_connection = 2;    // IBV_QPT_RC
constexpr int initialised = 1;            // IBV_QPS_INIT
constexpr int ready_to_receive = 2;       // IBV_QPS_RTR
constexpr int ready_to_send = 3;          // IBV_QPS_RTS
constexpr int set_state = 1;              // IBV_QP_STATE
constexpr int set_access = 1 << 3;        // IBV_QP_ACCESS_FLAGS
constexpr int set_pkey_index = 1 << 4;    // IBV_QP_PKEY_INDEX
constexpr int set_port = 1 << 5;          // IBV_QP_PORT
constexpr int set_address = 1 << 7;       // IBV_QP_AV
constexpr int set_mtu = 1 << 8;           // IBV_QP_PATH_MTU
constexpr int set_timeout = 1 << 9;       // IBV_QP_TIMEOUT
constexpr int set_retries = 1 << 10;      // IBV_QP_RETRY_CNT
constexpr int set_rnr_retries = 1 << 11;  // IBV_QP_RNR_RETRY
constexpr int set_receive_psn = 1 << 12;  // IBV_QP_RQ_PSN
constexpr int set_reads_out = 1 << 13;    // IBV_QP_MAX_QP_RD_ATOMIC
constexpr int set_rnr_timer = 1 << 15;    // IBV_QP_MIN_RNR_TIMER
constexpr int set_send_psn = 1 << 16;     // IBV_QP_SQ_PSN
constexpr int set_reads_in = 1 << 17;     // IBV_QP_MAX_DEST_RD_ATOMIC
constexpr int set_peer = 1 << 20;         // IBV_QP_DEST_QPN
constexpr int rdma_write = 0;             // IBV_WR_RDMA_WRITE
constexpr int rdma_read = 4;              // IBV_WR_RDMA_READ
constexpr int success = 0;                // IBV_WC_SUCCESS
constexpr int local_protection = 4;       // IBV_WC_LOC_PROT_ERR
constexpr int remote_operation = 11;      // IBV_WC_REM_OP_ERR
constexpr int retries_exceeded = 12;      // IBV_WC_RETRY_EXC_ERR

// Members have rdma-core's names, but for `unused`, which stands for those that we pass over.

struct Device {  // ibv_device
  std::array<void*, 2> unused;
  int node_type;
  int transport_type;
  std::array<char, 64> name;
};

struct Piece {  // ibv_sge
  u64 addr;
  u32 length;
  u32 lkey;
};

struct Work {  // ibv_send_wr
  u64 wr_id;
  Work* next;
  Piece* sg_list;
  int num_sge;
  int opcode;
  unsigned send_flags;
  u32 imm_data;
  u64 remote_addr;  // wr.rdma.remote_addr
  u32 rkey;         // wr.rdma.rkey
  std::array<u8, 76> unused;
};

struct Completion {  // ibv_wc
  u64 wr_id;
  int status;
  int opcode;
  u32 vendor_err;
  std::array<u8, 28> unused;
};

struct Queue;  // ibv_cq
struct QueuePair;

// Posting and polling are inline functions in verbs.h, which call through this table.
struct Context {  // ibv_context
  Device* device;
  std::array<void*, 11> unused;
  int (*poll_cq)(Queue*, int, Completion*);  // ops.poll_cq
  std::array<void*, 13> unused_too;
  int (*post_send)(QueuePair*, Work*, Work**);  // ops.post_send
};

struct Domain;  // ibv_pd

struct Region {  // ibv_mr
  Context* context;
  Domain* pd;
  void* addr;
  std::size_t length;
  u32 handle;
  u32 lkey;
  u32 rkey;
};

struct QueuePair {  // ibv_qp
  std::array<void*, 6> unused;
  u32 handle;
  u32 qp_num;
};

struct PortAttributes {  // ibv_port_attr
  int state;
  int max_mtu;
  int active_mtu;
  std::array<u8, 22> unused;
  u16 lid;
  std::array<u8, 92> unused_too;  // and room for what later releases add
};

struct alignas(8) Gid {  // ibv_gid
  std::array<u8, 16> raw;
};

struct Capacities {  // ibv_qp_cap
  u32 max_send_wr;
  u32 max_recv_wr;
  u32 max_send_sge;
  u32 max_recv_sge;
  u32 max_inline_data;
};

struct PairSetup {  // ibv_qp_init_attr
  void* qp_context;
  Queue* send_cq;
  Queue* recv_cq;
  void* srq;
  Capacities cap;
  int qp_type;
  int sq_sig_all;
};

struct Route {  // ibv_global_route
  Gid dgid;
  u32 flow_label;
  u8 sgid_index;
  u8 hop_limit;
  u8 traffic_class;
};

struct Destination {  // ibv_ah_attr
  Route grh;
  u16 dlid;
  u8 sl;
  u8 src_path_bits;
  u8 static_rate;
  u8 is_global;
  u8 port_num;
};

struct PairAttributes {  // ibv_qp_attr
  int qp_state;
  int cur_qp_state;
  int path_mtu;
  int path_mig_state;
  u32 qkey;
  u32 rq_psn;
  u32 sq_psn;
  u32 dest_qp_num;
  unsigned qp_access_flags;
  Capacities cap;
  Destination ah_attr;
  Destination alt_ah_attr;
  u16 pkey_index;
  u16 alt_pkey_index;
  u8 en_sqd_async_notify;
  u8 sq_draining;
  u8 max_rd_atomic;
  u8 max_dest_rd_atomic;
  u8 min_rnr_timer;
  u8 port_num;
  u8 timeout;
  u8 retry_cnt;
  u8 rnr_retry;
  u8 alt_port_num;
  u8 alt_timeout;
  u32 rate_limit;
};

// One entry point. Most names also have an older version with other structs, so one is asked for.
template <class Result, class... Args>
class Call {
 public:
  Call(const Library& library, const char* symbol, const char* version = "IBVERBS_1.1")
      : symbol_(symbol),
        function_(reinterpret_cast<Result (*)(Args...)>(library.find(symbol, version))) {}

  [[nodiscard]] const char* symbol() const { return symbol_; }
  [[nodiscard]] bool exists() const { return function_ != nullptr; }
  Result operator()(Args... args) const {
    if (!exists()) throw_call_failed(symbol_, missing_entry_point);
    return function_(args...);
  }

 private:
  const char* symbol_;
  Result (*function_)(Args...);
};

// Those that give a pointer set errno when they fail. The others return it.
struct Verbs {
  using Size = std::size_t;
  Library library{"libibverbs.so.1"};

  Call<Device**, int*> list_devices{library, "ibv_get_device_list"};
  Call<void, Device**> free_list{library, "ibv_free_device_list"};
  Call<Context*, Device*> open{library, "ibv_open_device"};
  Call<int, Context*> close{library, "ibv_close_device"};
  Call<int, Context*, u8, PortAttributes*> query_port{library, "ibv_query_port"};
  Call<int, Context*, u8, int, Gid*> query_gid{library, "ibv_query_gid"};
  Call<Domain*, Context*> new_domain{library, "ibv_alloc_pd"};
  Call<int, Domain*> free_domain{library, "ibv_dealloc_pd"};
  Call<Region*, Domain*, void*, Size, int> register_memory{library, "ibv_reg_mr"};
  Call<Region*, Domain*, void*, Size, u64, unsigned> register_with_options{
      library, "ibv_reg_mr_iova2", "IBVERBS_1.8"};
  Call<Region*, Domain*, u64, Size, u64, int, int> register_dma_buf{library, "ibv_reg_dmabuf_mr",
                                                                    "IBVERBS_1.12"};
  Call<int, Region*> deregister{library, "ibv_dereg_mr"};
  Call<Queue*, Context*, int, void*, void*, int> new_queue{library, "ibv_create_cq"};
  Call<int, Queue*> free_queue{library, "ibv_destroy_cq"};
  Call<QueuePair*, Domain*, PairSetup*> new_pair{library, "ibv_create_qp"};
  Call<int, QueuePair*, PairAttributes*, int> modify_pair{library, "ibv_modify_qp"};
  Call<int, QueuePair*> free_pair{library, "ibv_destroy_qp"};
  Call<const char*, int> status_text{library, "ibv_wc_status_str"};
};

}  // namespace ibv

// Loads the library on first use. Only workers may call this.
inline const ibv::Verbs& verbs() {
  static const ibv::Verbs api;
  return api;
}

}  // namespace p2pdoctor::driver
