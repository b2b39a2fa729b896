// What `hosts` found out about the network between hosts.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/names.hpp"
#include "model/report/summary.hpp"
#include "model/results/probe_result.hpp"

namespace p2pdoctor {

constexpr int most_hosts = 8192;

enum class NetTest { tcp, rdma, tcp_speed, rdma_speed, gpu_memory, nvlink, nccl };
constexpr auto enum_names(NetTest /*unused*/) {
  return std::array{"hosts-tcp",        "hosts-rdma",   "hosts-tcp-speed", "hosts-rdma-speed",
                    "hosts-gpu-memory", "hosts-nvlink", "hosts-nccl"};
}
inline bool is_network_test(std::string_view name) { return enum_from<NetTest>(name).has_value(); }
inline bool is_timed(NetTest test) {
  return test == NetTest::tcp_speed || test == NetTest::rdma_speed;
}
// What it needs of this host.
inline SubjectKind own_end_of(NetTest test) {
  return test == NetTest::gpu_memory ? SubjectKind::nic_path
         : test == NetTest::nvlink   ? SubjectKind::gpu
         : test == NetTest::nccl     ? SubjectKind::group
                                     : SubjectKind::nic;
}

// How far a failure was narrowed down. `either` is one of two hosts, or what lies between them.
enum class Scope { nic, host, leaf, rail, path, either };
constexpr auto enum_names(Scope /*unused*/) {
  return std::array{"nic", "host", "leaf", "rail", "path", "either"};
}

// The id of the cause that such a failure shows.
std::string cause_of(NetTest test, const ProbeResult& failure, Scope scope);

struct Blame {
  Scope scope = Scope::nic;
  std::string cause{};
  std::vector<std::string> hosts{};
  std::string text{};
  std::string fix{};  // where more is known than the cause's own fixes say
  Confidence confidence = Confidence::confirmed;
  bool only_warns = false;

  [[nodiscard]] bool excludes() const { return scope <= Scope::leaf && !only_warns; }
  void fields(auto& field) {
    field("scope", scope);
    field("cause", cause);
    field("hosts", hosts);
    field("text", text);
    field.if_present("fix", fix);
    field("confidence", confidence);
    field.if_present("only_warns", only_warns);
  }
};

// A fault's reason. One between hosts says enough without the name of its test.
std::string what_failed(const SummaryRow& row);
// What a host's own open faults between hosts say of their causes.
std::vector<Blame> blames_in(const std::vector<SummaryRow>& rows);

struct HostRow {
  std::string host{};  // empty for one that is known only by its rank
  int rank = 0;
  std::string lost{};                  // why it took no part, or not to the end
  std::vector<SummaryRow> rows{};      // of its own judge, and of the run as a whole
  std::vector<std::string> rails{};    // for each: "ok", "problem", "unknown", or "none"
  Verdict verdict = Verdict::unknown;  // of its worst row
  bool excluded = false;

  [[nodiscard]] std::string label() const {
    return host.empty() ? "rank " + std::to_string(rank) : host;
  }
  void fields(auto& field) {
    field("host", host);
    field("rank", rank);
    field("verdict", verdict);
    field.if_present("excluded", excluded);
    field.if_present("lost", lost);
    field.if_present("rows", rows);
    field("rails", rails);
  }
};

struct RailRow {
  std::string name{};
  std::optional<double> speed{};  // GB/s, the median
  void fields(auto& field) {
    field("name", name);
    field("speed", speed);
  }
};

struct Network {
  std::vector<HostRow> hosts{};
  std::vector<RailRow> rails{};
  std::int64_t pairs_tested = 0;
  std::vector<std::string> gaps{};  // of the run as a whole

  [[nodiscard]] std::vector<std::string> exclude() const;
  [[nodiscard]] std::size_t count(Verdict verdict) const;
  void fields(auto& field) {
    field("hosts", hosts);
    field("rails", rails);
    field("pairs_tested", pairs_tested);
    field.if_present("gaps", gaps);
  }
};

}  // namespace p2pdoctor
