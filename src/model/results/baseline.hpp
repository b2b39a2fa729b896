#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bus_id.hpp"

namespace p2pdoctor {

// What a machine can have fewer of.
enum class Asset {
  gpus,
  p2p,
  pair_nvlinks,
  nvlinks,
  lanes,
  uplink_lanes,
  generation,
  nics,
  nic_rate
};
constexpr auto enum_names(Asset /*unused*/) {
  return std::array{"gpus",         "p2p",        "pair-nvlinks", "nvlinks", "lanes",
                    "uplink-lanes", "generation", "nics",         "nic-rate"};
}

// What a known good report asks of a machine. GPUs go by address, since a lost one renumbers the
// rest: `devices` is a GPU, a directed pair, or empty for the node.
struct Baseline {
  struct Card {
    BusId bus_id{};
    std::string name{};

    void fields(auto& field) {
      field("bus_id", bus_id);
      field("name", name);
    }
  };

  struct Count {
    Asset kind = Asset::gpus;
    std::vector<BusId> devices{};
    int least = 0;
    std::optional<int> seen{};  // by an earlier check; it stands while no later one can tell
    std::optional<int> rate{};  // nic-rate counts the active ports of at least so many Gb/s

    void fields(auto& field) {
      field("kind", kind);
      field("devices", devices);
      field("least", least);
      field.if_present("seen", seen);
      field.if_present("rate", rate);
    }
  };

  struct Figure {
    std::string test{};
    std::vector<BusId> devices{};
    double value = 0;
    std::optional<std::int64_t> bytes{};

    void fields(auto& field) {
      field("test", test);
      field("devices", devices);
      field("value", value);
      field("bytes", bytes);
    }
  };

  std::string time{};
  double tolerance = 0.15;
  std::string board{};
  std::string cpu_model{};
  std::vector<Card> cards{};
  std::vector<Count> counts{};
  std::vector<Figure> measurements{};
  std::vector<Figure> nic_measurements{};  // each GPU's lowest, since the names of NICs can change
  std::vector<std::string> due{};          // the tests that the command sets out to measure
  std::vector<std::string> left_out{};  // what the report shows, or lacks, and no command compares

  void fields(auto& field) {
    field("time", time);
    field("tolerance", tolerance);
    field("board", board);
    field("cpu_model", cpu_model);
    field("cards", cards);
    field("counts", counts);
    field("figures", measurements);
    field.if_present("nic_figures", nic_measurements);
    field("due", due);
    field("left_out", left_out);
  }
};

}  // namespace p2pdoctor
