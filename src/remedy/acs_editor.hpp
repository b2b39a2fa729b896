#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::remedy {

// A change that was tried and failed. The message says what state the machine is left in.
class ChangeFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct AcsWrite {
  BusId bridge;
  int offset = 0;
  int before = 0;
  int after = 0;

  void fields(auto& field) {
    field("bridge", bridge);
    field("offset", offset);
    field("before", before);
    field("after", after);
  }
};

// Why ACS must not be touched now, or nothing. Clearing it has more conditions than restoring it.
std::string obstacle_to_change(const Machine& machine, bool clearing);

// The only code that changes the machine.
class AcsEditor {
 public:
  using ConfigPath = std::function<std::filesystem::path(const BusId&)>;
  AcsEditor(ConfigPath config_of, std::filesystem::path undo_record, std::string boot_id)
      : config_of_(std::move(config_of)),
        undo_record_(std::move(undo_record)),
        boot_id_(std::move(boot_id)) {}

  // What clearing these bridges' redirect bits would write.
  [[nodiscard]] std::vector<AcsWrite> prepare(const std::vector<BusId>& bridges) const;

  // Syncs the undo record, writes, and reads back. On a failure it rolls back, and throws
  // ChangeFailed.
  void apply(const std::vector<AcsWrite>& writes) const;

  // What undo() would restore. A record from another boot is void: the registers were reset.
  [[nodiscard]] std::vector<AcsWrite> recorded() const;
  void undo() const;

 private:
  void record(const std::vector<AcsWrite>& writes) const;
  [[nodiscard]] std::string write_word(const AcsWrite& where,
                                       int value) const;  // gives what went wrong
  [[nodiscard]] std::string restore(const std::vector<AcsWrite>& writes) const;

  ConfigPath config_of_;
  std::filesystem::path undo_record_;
  std::string boot_id_;
};

}  // namespace p2pdoctor::remedy
