#pragma once

// A ledger laid over one machine: which faults and passes speak for each of its GPUs and pairs.

#include <map>
#include <optional>
#include <vector>

#include "diagnose/standing.hpp"
#include "diagnose/standing/ledger.hpp"

namespace p2pdoctor::diagnose {

using Indices = std::vector<int>;

// What is known of one GPU, pair or path to a NIC.
struct Dossier {
  std::vector<const Account*> accounts;
  std::vector<const Fault*> faults;  // that stand and are laid at its door, oldest first
};

// The last thing that made a subject's earlier passes worthless.
struct Ending {
  Order order = 0;
  Reason reason{};
};

class Placement {
 public:
  Placement(const Record& record, const Machine& machine, const Outlook& outlook);

  [[nodiscard]] const Outlook& outlook() const { return outlook_; }
  [[nodiscard]] const std::vector<Account>& accounts() const { return accounts_; }
  [[nodiscard]] const std::vector<Sighting>& sightings() const {
    return sightings_;
  }                                                                  // this boot's
  [[nodiscard]] Indices place(const std::vector<GpuId>& ids) const;  // empty if one is not here

  // By one index for a GPU, and two for a pair.
  [[nodiscard]] const std::map<Indices, Dossier>& dossiers() const { return dossiers_; }
  [[nodiscard]] const Dossier& dossier(const Indices& gpus) const;
  [[nodiscard]] const std::map<NicPathId, Dossier>& nic_dossiers() const { return nic_dossiers_; }
  [[nodiscard]] const Dossier& nic_dossier(const NicPathId& path) const;
  [[nodiscard]] std::optional<NicPathId> place_path(const Subject& subject) const;
  [[nodiscard]] const std::vector<const Fault*>& group_faults() const { return group_faults_; }
  [[nodiscard]] const std::vector<OpenFault>& open_faults() const { return open_faults_; }

  [[nodiscard]] Ending ending_of(const Indices& gpus) const;
  // Why a result says nothing about now, if so.
  [[nodiscard]] std::optional<Reason> why_void(const Result& result, const Ending& ending) const;

 private:
  void lay(const Account& account, const Fault& fault);
  [[nodiscard]] bool is_dormant(const Result& fault, const Indices& gpus) const;

  const Machine& machine_;
  const Outlook& outlook_;
  std::vector<Account> accounts_;
  std::vector<Sighting> sightings_;
  std::map<Indices, Dossier> dossiers_;
  std::map<NicPathId, Dossier> nic_dossiers_;
  std::vector<const Fault*> group_faults_;
  std::vector<OpenFault> open_faults_;
  mutable std::map<const Conditions*, std::optional<std::string>> changes_;  // asked once each
};

// Each of these replaces what the machine said on its matter.
void judge_gpus_and_pairs(const Placement& placement, Machine& machine);
void judge_groups(const Placement& placement, Machine& machine);
void judge_nic_paths(const Placement& placement, Machine& machine);
void list_figures(const Placement& placement, Machine& machine);
void list_collectives(const Placement& placement, Machine& machine);
void list_error_rates(const Placement& placement, Machine& machine);
void list_history(const Placement& placement, Machine& machine);
void judge_events(const Placement& placement, Machine& machine);

std::string story_of(const Fault& fault);  // for people, with why it still stands

}  // namespace p2pdoctor::diagnose
