#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/inventory/event.hpp"
#include "model/inventory/gpu.hpp"
#include "model/inventory/interface.hpp"
#include "model/inventory/nic.hpp"
#include "model/inventory/pair.hpp"
#include "model/inventory/system.hpp"
#include "model/job/job.hpp"
#include "model/network/network.hpp"
#include "model/report/repair.hpp"
#include "model/results/baseline.hpp"
#include "model/results/collective.hpp"
#include "model/results/history.hpp"
#include "model/results/measurement.hpp"
#include "model/results/stress.hpp"

namespace p2pdoctor {

constexpr int max_gpus = 64;
constexpr std::size_t max_events = 2000;

enum class Source { live, loopback, text };
constexpr auto enum_names(Source /*unused*/) { return std::array{"live", "loopback", "text"}; }

enum class Symptom { hang, corrupt, slow, unavailable, error };
constexpr auto enum_names(Symptom /*unused*/) {
  return std::array{"hang", "corrupt", "slow", "unavailable", "error"};
}

// What the user requires of the machine. A shortfall is a problem.
struct Requirements {
  std::optional<int> gpus{};
  bool p2p = false;
  bool nvlink = false;
  std::optional<double> min_bandwidth{};
  std::optional<Baseline> baseline{};
  std::optional<int> nics{};
  bool rdma = false;

  void fields(auto& field) {
    field("gpus", gpus);
    field("p2p", p2p);
    field("nvlink", nvlink);
    field("min_bandwidth", min_bandwidth);
    field.if_present("baseline", baseline);
    field.if_present("nics", nics);
    field.if_present("rdma", rdma);
  }
};

// Everything known about one machine, whether live or pasted. Plain data: no rule has run on it.
struct Machine {
  std::string host;
  Source source = Source::live;
  std::string time;
  bool passive = false;
  std::vector<Symptom> observed;  // stated by the user, or seen without knowing on which pair
  Requirements required;
  System system;
  DriverInfo driver;
  std::vector<Gpu> gpus;  // gpus[i].index == i
  std::vector<Pair> pairs;
  std::vector<Nic> nics;
  std::vector<NetworkInterface> interfaces;  // as read, or as on record; in no report
  std::vector<NicPath> nic_paths;
  bool nics_left_out = false;            // by --nics none
  std::vector<std::string> nics_chosen;  // by --nics LIST
  std::vector<Group> groups;
  std::vector<Collective> collectives;
  std::optional<Multicast> multicast;
  std::vector<ErrorRate> error_rates;
  std::optional<Stress> stress;    // of this run; it is not stored
  std::vector<Blame> blames;       // by `hosts`
  std::optional<Network> network;  // in its report, which is of no one machine
  std::vector<PastFault> history;
  std::vector<Repair> repairs;
  std::vector<PciDevice> pci;
  std::vector<Event> events;
  std::vector<Measurement> measurements;
  std::optional<Job> job;          // from its log
  std::vector<std::string> notes;  // what could not be seen or done, and why

  [[nodiscard]] Gpu& gpu(int index) { return gpus.at(static_cast<std::size_t>(index)); }
  [[nodiscard]] const Gpu& gpu(int index) const { return gpus.at(static_cast<std::size_t>(index)); }
  [[nodiscard]] const Gpu* gpu_at(const std::optional<BusId>& bus_id) const;
  [[nodiscard]] Part id_of(int index) const;
  [[nodiscard]] std::optional<int> index_of(const Part& id) const;
  [[nodiscard]] Subject subject(SubjectKind kind, const std::vector<int>& indices) const;
  [[nodiscard]] Subject subject(const NicPathId& path) const;
  // True also for a GPU that a text names by address without saying which one it is.
  [[nodiscard]] bool is_gpu(const std::optional<BusId>& bus_id) const;
  [[nodiscard]] std::vector<int> gpus_in_scope() const;
  [[nodiscard]] std::vector<int> multicast_group() const;  // empty where none is offered
  [[nodiscard]] int gpus_seen_by_cuda() const;
  [[nodiscard]] std::vector<int> faulty_gpus() const;
  [[nodiscard]] std::size_t count_pairs(PairVerdict verdict) const;
  [[nodiscard]] bool has_faults() const;    // in a pair, a GPU, a group or a path to a NIC
  [[nodiscard]] bool has_untested() const;  // a pair, a GPU in scope, or a live path to a NIC
  [[nodiscard]] Pair* pair(int from, int to);
  [[nodiscard]] const Pair* pair(int from, int to) const;
  [[nodiscard]] const Nic* nic(
      const std::string& name) const;                         // its first active port, or its first
  [[nodiscard]] std::vector<const Nic*> active_nics() const;  // one port of each card
  // A virtual function of a card that is listed otherwise.
  [[nodiscard]] bool is_extra_function(const Nic& nic) const;
  [[nodiscard]] const PciDevice* device(const std::optional<BusId>& bus_id) const;
  [[nodiscard]] std::vector<const Event*> events_of(EventKind kind) const;

  [[nodiscard]] const Stall* stall() const { return job && job->stall ? &*job->stall : nullptr; }
  [[nodiscard]] const Evidence* failure() const {
    return job && job->first_failure ? &*job->first_failure : nullptr;
  }

  // These add what is missing. After adding GPUs, call order_gpus() before forming pairs.
  Gpu& ensure_gpu(const BusId& bus_id);
  Pair& ensure_pair(int from, int to);
  NicPath& ensure_nic_path(const NicPathId& id);
  void order_gpus();

  void record(const Event& event);
  void note(const std::string& text);

  void fields(auto& field) {
    field("host", host);
    field("source", source);
    field("time", time);
    field("gpus", gpus);
    field("pairs", pairs);
    field.if_present("nics", nics);
    field.if_present("nic_paths", nic_paths);
    field.if_present("nics_left_out", nics_left_out);
    field.if_present("nics_chosen", nics_chosen);
    field.if_present("groups", groups);
    field.if_present("collectives", collectives);
    field.if_present("multicast", multicast);
    field.if_present("error_rates", error_rates);
    field.if_present("stress", stress);
    field.if_present("blames", blames);
    field.if_present("network", network);
    field.if_present("history", history);
    field.if_present("repairs", repairs);
    field("measurements", measurements);
    field("notes", notes);
    field("passive", passive);
    field("observed", observed);
    field("required", required);
    field("system", system);
    field("driver", driver);
    field("pci", pci);
    field("events", events);
    field.if_present("job", job);
  }
};

}  // namespace p2pdoctor
