// What rank 0 and the other hosts tell each other. Nothing here names a command, a file or a
// library.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/network/network.hpp"

namespace p2pdoctor {

// One end of something that joins hosts. NCCL is a single port, whatever it uses.
enum class PortKind { interface, nic, nvlink, nccl };
constexpr auto enum_names(PortKind /*unused*/) {
  return std::array{"interface", "nic", "nvlink", "nccl"};
}

struct Port {
  PortKind kind = PortKind::interface;
  std::string name{};
  bool used = false;  // by a job; the others are tried only to explain a failure
  bool down = false;
  std::string address{};
  std::string subnet{};  // for NVLink, the clique; for NCCL, its version
  std::string place{};   // of a NIC: its nearest GPU, and its number among the NICs there
  int mtu = 0;
  double rate = 0;          // GB/s, by the port's own word; 0 if that means nothing
  std::vector<int> gids{};  // besides the one that NCCL would take
  bool has_gpu = false;     // whose memory a job would send from
  int ranks = 0;            // of NCCL

  void fields(auto& field) {
    field("kind", kind);
    field("name", name);
    field.if_present("used", used);
    field.if_present("down", down);
    field.if_present("address", address);
    field.if_present("subnet", subnet);
    field.if_present("place", place);
    field("mtu", mtu);
    field("rate", rate);
    field.if_present("gids", gids);
    field.if_present("has_gpu", has_gpu);
    field("ranks", ranks);
  }
};

struct HostFacts {
  std::string name{};
  std::string machine{};  // the same for processes that share a kernel and its network
  std::string leaf{};
  std::string kind{};  // its GPUs; only hosts of one kind are held to each other's NICs
  std::string driver{};
  std::vector<Port> ports{};
  std::vector<std::string> notes{};

  void fields(auto& field) {
    field("name", name);
    field("machine", machine);
    field("leaf", leaf);
    field("kind", kind);
    field("driver", driver);
    field("ports", ports);
    field("notes", notes);
  }
};

// Both hosts of a trial finish each stage before either begins the next.
enum class Stage { offer, connect, send, check };
constexpr auto enum_names(Stage /*unused*/) {
  return std::array{"offer", "connect", "send", "check"};
}

// One host's part in one stage of one trial.
struct Task {
  NetTest test = NetTest::tcp;
  Stage stage = Stage::offer;
  int port = 0;  // in its own list
  std::optional<int> gid{};
  int packet = 0;       // the largest, where that is to be less than the MTU
  std::string token{};  // fresh for each trial: it names it, keys its data and admits the partner
  int side = 0;         // for NCCL, its first rank
  int ranks = 0;
  std::vector<std::string> words{};  // of the partner's last answer

  void fields(auto& field) {
    field("test", test);
    field("stage", stage);
    field("port", port);
    field.if_present("gid", gid);
    field("packet", packet);
    field("token", token);
    field("side", side);
    field("ranks", ranks);
    field.if_present("words", words);
  }
};

struct Answer {
  ProbeResult result{};
  std::vector<std::string> words{};
  std::optional<double> rate{};  // GB/s that it sent

  void fields(auto& field) {
    field("result", result);
    field.if_present("words", words);
    field.if_present("rate", rate);
  }
};

// What a host is to record about one of its ports.
struct PortResult {
  NetTest test = NetTest::tcp;
  int port = 0;
  ProbeResult probe{};
  int packet = 0;  // the largest that was tried
  std::optional<double> rate{};
  std::optional<double> slow_below{};  // only of one that was too slow

  void fields(auto& field) {
    field("test", test);
    field("port", port);
    field("probe", probe);
    field("packet", packet);
    field.if_present("rate", rate);
    field.if_present("slow_below", slow_below);
  }
};

}  // namespace p2pdoctor
