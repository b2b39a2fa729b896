#pragma once

// A machine that exists only in memory, for driving the engine without a process.

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "engine/platform.hpp"

namespace p2pdoctor::fake {

using Cards = std::vector<int>;  // by their own numbers, which never change

constexpr std::int64_t mib = 1 << 20;

enum class Effect { none, slow, corrupt, error, hang };

struct Defect {
  Cards cards;  // a GPU or a pair; a test of several meets it if it takes them in
  std::string test;
  Effect effect = Effect::corrupt;
  // Anything less leaves the data unharmed.
  std::int64_t from_size = 0;
  double from_seconds = 0;
  std::size_t from_load = 0;  // GPUs that are busy at once
  std::string nic{};
  std::string transport{};  // of NCCL
  bool needs_p2p = false;
  bool seen = false;  // by a run that could store it
};

// One test as the hardware saw it.
struct Trial {
  Cards cards;
  std::string test;
  std::int64_t size = 0;
  std::string nic{};
  std::string transport{};
  std::size_t load = 0;
  Effect effect = Effect::none;
};

// Ends a run from below, as a signal or the machine's going down would.
struct Killed {};

struct World {
  static constexpr int all_cards = 3;

  std::set<int> present{0, 1, 2};
  std::set<int> hidden;  // by CUDA_VISIBLE_DEVICES
  std::set<int> nics;
  Variables environment;
  int boot = 0;
  int driver = 500;
  int acs = 0;
  bool offers_p2p = true;
  bool has_fabric = false;
  bool peermem = true;
  bool nccl_names_transports = true;
  bool exclusive = false;
  bool log_is_readable = true;
  bool disk_is_full = false;
  std::int64_t capacity = 64 * mib;
  std::vector<Defect> defects;
  std::vector<int> xids;  // the card of each Xid 79 in this boot's log

  int tests_before_kill = -1;
  bool kill_is_a_freeze = false;
  std::function<void(const Trial&)> on_trial = [](const Trial&) {};
  // Sees each request to a worker of that role. If it says false, the request hangs.
  std::function<bool(const std::string&, const probe::Request&)> answers =
      [](const std::string&, const probe::Request&) { return true; };
  std::vector<std::string> said;

  // Of the run that is going on.
  double load_seconds = 0;
  std::string refused;  // a test for which the driver finds no memory
  bool showed_a_defect = false;
  std::map<Cards, std::size_t> driven;  // since the counters were read, with the load

  std::map<std::pair<int, Counter>, std::int64_t> counters;
  std::map<std::pair<std::string, Cards>, std::array<int, 3>>
      passes;          // with the boot, driver and ACS
  Record all_results;  // that a store in memory was ever given

  // Gives the trial the effect of a defect that it meets, and says whether there was one.
  bool put_through(Trial& trial);
  [[nodiscard]] bool can_show(const Defect& defect) const;  // to a test that is strong enough
  [[nodiscard]] bool has_passed(const std::string& test, const Cards& cards) const;
  [[nodiscard]] std::string transport_under(const Variables& settings) const;
  [[nodiscard]] Cards visible() const;
  [[nodiscard]] Machine listing(const std::string& role) const;
  std::unique_ptr<probe::WorkerLink> launch(const std::string& role, int journal);
  void end_run();

  void reboot() {
    ++boot;
    xids.clear();
  }

  // With folders, it has their store and journals. Without, a store in memory.
  engine::Platform host(const std::vector<std::filesystem::path>& folders = {});

  static Part id_of(int card);
  static std::string nic_name(int nic) { return "mlx5_" + std::to_string(nic); }
};

}  // namespace p2pdoctor::fake
