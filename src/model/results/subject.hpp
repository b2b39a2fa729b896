#pragma once

// What a result is about, and how much of it the test covered.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/bus_id.hpp"
#include "base/environment.hpp"
#include "base/names.hpp"

namespace p2pdoctor {

enum class PartKind { gpu, nic, host, interface };
constexpr auto enum_names(PartKind /*unused*/) {
  return std::array{"gpu", "nic", "host", "interface"};
}

// Indices and names change with every boot and container, so none is stored.
struct Part {
  PartKind kind = PartKind::gpu;
  std::string id{};  // a UUID or GUID
  std::optional<BusId> slot{};

  // The same card, wherever it now sits. Without an id, as for a hidden GPU, the slot has to do.
  [[nodiscard]] bool same_card(const Part& other) const {
    return kind == other.kind &&
           (id.empty() || other.id.empty() ? slot && slot == other.slot : id == other.id);
  }
  // As one word, which is how the journal and users name it.
  [[nodiscard]] std::string word() const { return id.empty() ? slot.value_or(BusId{}).text() : id; }
  static Part gpu_named(const std::string& word) {
    const auto slot = word.find(':') == std::string::npos ? std::nullopt : BusId::parse(word);
    return {PartKind::gpu, slot ? "" : word, slot};
  }
  bool operator==(const Part&) const = default;

  void fields(auto& field) {
    field("kind", kind);
    field.if_present("uuid", id);
    field.if_present("bus_id", slot);
  }
};

// Whichever hosts were this one's partners. Any will do to repeat a test.
inline Part other_hosts() { return {PartKind::host, "other hosts"}; }

enum class SubjectKind { node, gpu, pair, group, nic_path, nic };
constexpr auto enum_names(SubjectKind /*unused*/) {
  return std::array{"node", "gpu", "pair", "group", "nic-path", "nic"};
}

// The first part starts the access. A group is whoever took part.
struct Subject {
  SubjectKind kind = SubjectKind::node;
  std::vector<Part> parts{};

  bool operator==(const Subject&) const = default;
};

// A fault on the way to other hosts counts against the node, and against nothing inside it.
inline Subject with_other_hosts(Subject own_end) {
  own_end.kind = SubjectKind::node;
  own_end.parts.push_back(other_hosts());
  return own_end;
}

// `host` needs nothing but the parts. `nccl` is whatever NCCL chooses, and `nccl_p2p` is P2P that
// it is seen to have chosen. `rdma` is either way of registering GPU memory.
enum class Way { host, p2p, atomics, multicast, nccl, nccl_p2p, shm, net, rdma, dma_buf, peermem };
inline bool needs_p2p(Way way) { return way == Way::p2p || way == Way::nccl_p2p; }
constexpr auto enum_names(Way /*unused*/) {
  return std::array{"host", "p2p", "atomics", "multicast", "nccl",   "nccl-p2p",
                    "shm",  "net", "rdma",    "dma-buf",   "peermem"};
}

struct Route {
  Part from{};
  Part to{};  // the same, for a part's own memory and host link
  Way way = Way::host;

  bool operator==(const Route&) const = default;
};
using Routes = std::vector<Route>;

// From each of the parts to each other, in each of the ways.
inline Routes routes_among(const std::vector<Part>& parts, const std::vector<Way>& ways) {
  Routes routes;
  for (const Part& from : parts) {
    for (const Part& to : parts) {
      for (const Way way : ways) {
        if ((from == to) == (way == Way::host)) routes.push_back({from, to, way});
      }
    }
  }
  return routes;
}

struct Coverage {
  std::int64_t bytes = 0;  // of the largest transfer that was tried
  double seconds = 0;      // under load
  Variables settings{};    // that choose routes which the test cannot see; an empty one was unset
  std::shared_ptr<const Routes>
      routes{};  // all that ran at once; null where the test table says which
};

}  // namespace p2pdoctor
