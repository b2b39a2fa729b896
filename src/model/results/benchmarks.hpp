#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace p2pdoctor {

enum class Shape {
  host,      // one GPU and the host
  all_host,  // the same, while every other GPU does likewise
  local,     // within one GPU
  nic,       // from one GPU through a NIC and back
  pair,
  all_to_one,  // every peer accesses one GPU; the measurement is their total
  one_to_all,
};

enum class Method {
  // Bandwidth.
  engine,
  kernel,
  bulk,    // a kernel's copies by the tensor memory accelerator (TMA)
  loads,   // a kernel that only reads
  stores,  // or only writes
  // The latency of one access from a kernel.
  chase,
  bulk_chase,
  counted_write,
  // The latency of a copy.
  tiny_copies,
};

enum class Series {
  listed,   // what `bench --list` names
  quick,    // what `check` adds
  sweep,    // a listed one, repeated at many sizes
  load,     // what `stress` measures, with all links busy
  nic,      // what is measured on a path to a NIC, and listed with that path
  foreign,  // only another tool measures it
};

// What a test's name stands for. Code asks this, and never looks at the spelling.
struct Benchmark {
  std::string name;
  Shape shape;
  Method method;
  bool reads = false;  // the data flows towards the GPU that starts the access
  bool two_way = false;
  bool staged = false;  // with peer access off
  Series series = Series::listed;
  bool summed = false;  // the measurement adds up both directions

  [[nodiscard]] bool between_gpus() const { return shape >= Shape::pair; }
  [[nodiscard]] bool with_host() const { return shape <= Shape::all_host; }
  [[nodiscard]] bool is_bandwidth() const { return method <= Method::stores; }
  [[nodiscard]] bool is_access_latency() const {
    return !is_bandwidth() && method != Method::tiny_copies;
  }
  [[nodiscard]] bool needs_tma() const {
    return method == Method::bulk || method == Method::bulk_chase ||
           method == Method::counted_write;
  }
  [[nodiscard]] const char* unit() const {
    return is_bandwidth() ? "GB/s" : is_access_latency() ? "ns" : "us";
  }
};

// The ones that are chosen or quoted on their own.
namespace benchmark {
constexpr std::string_view quick_host = "brief_host_copy";
constexpr std::string_view quick_peer = "brief_peer_copy";
constexpr std::string_view peer_read = "device_to_device_memcpy_read_ce";
constexpr std::string_view peer_write = "device_to_device_memcpy_write_ce";
constexpr std::string_view peer_two_way = "device_to_device_bidirectional_memcpy_write_ce";
constexpr std::string_view peer_latency = "p2p_on_copy_latency";
constexpr std::string_view staged_copy = "p2p_off_memcpy_ce";
constexpr std::string_view staged_latency = "p2p_off_copy_latency";
constexpr std::string_view from_host = "host_to_device_memcpy_ce";
constexpr std::string_view to_host = "device_to_host_memcpy_ce";
constexpr std::string_view stress_write = "stress_write_ce";
constexpr std::string_view stress_host = "stress_host_ce";
constexpr std::string_view nic_alone = "nic_loopback";
constexpr std::string_view nic_stress = "stress_nic_loopback";
constexpr std::string_view all_reduce =
    "nccl_all_reduce_busbw";  // of nccl-tests; `samples` is its ranks
constexpr std::string_view other_collective = "nccl_busbw";
}  // namespace benchmark

// nvbandwidth 0.11's 45 single-node cases under its names come first.
const std::vector<Benchmark>& all_benchmarks();
std::vector<const Benchmark*> benchmarks_of(Series series);

const Benchmark* find_benchmark(std::string_view name);  // null if there is none of that name
const Benchmark* sweep_of(const Benchmark& listed);      // null for a latency

// Also places the names of other nvbandwidth versions, which differ in their endings.
const Benchmark* nearest_benchmark(std::string_view name);

}  // namespace p2pdoctor
