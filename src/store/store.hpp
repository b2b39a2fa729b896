#pragma once

#include <string>
#include <vector>

#include "model/report/report.hpp"
#include "model/results/record.hpp"

namespace p2pdoctor::store {

constexpr int record_version = 2;

// The machine as a check last saw it.
struct Snapshot {
  Report report{};
  Conditions conditions{};
  Order saved = 0;
  int record_version = store::record_version;  // 0 if its results are still inside the report
};

struct Stored {
  std::vector<Snapshot> snapshots{};
  Record record{};
  std::vector<std::string> complaints{};  // about what could not be read
  bool later_format = false;              // some of it is beyond this release
};

// Keeps results and events, and decides nothing. What writes throws InputError if it cannot.
class Store {
 public:
  virtual ~Store() = default;

  virtual Stored load() = 0;
  virtual void append(const Record& news, bool sync) = 0;
  // Replaces all that was loaded and appended.
  virtual void save(const Snapshot& snapshot, const Record& record) = 0;
  // Voids the stored passes, without needing any space. Returns whether even that was possible.
  virtual bool withdraw_passes() = 0;

  // The last two checks as they were reported, for `diff`.
  virtual void save_check(const Report& report) = 0;
  virtual std::vector<Report> load_checks(
      std::vector<std::string>& complaints) = 0;  // newest first
};

}  // namespace p2pdoctor::store
