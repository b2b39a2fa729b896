#pragma once

#include <functional>

#include "cli/live_options.hpp"
#include "collect/root.hpp"
#include "probe/interruption.hpp"
#include "probe/supervisor.hpp"
#include "store/lock.hpp"

namespace p2pdoctor::cli {

// One examination of this machine, from taking the lock to storing the verdict.
class LiveCheck {
 public:
  explicit LiveCheck(LiveOptions options);

  // Waits for another check to end, but no longer than `patience`. Returns whether it has the lock.
  bool take_lock(probe::Seconds patience);

  // `afterwards` runs in the same workers, once the probes are done.
  Report run(const std::function<void(probe::Supervisor&)>& afterwards);

 private:
  void examine(probe::Supervisor& supervisor,
               const std::function<void(probe::Supervisor&)>& afterwards);
  void warn(const std::string& message);
  void warn_about_journal(const probe::Journal& journal);
  [[nodiscard]] bool is_stored() const;
  [[nodiscard]] Report current_report() const;
  void store_verdict();

  LiveOptions options_;
  collect::Root root_;
  std::filesystem::path folder_;
  store::Lock lock_;
  probe::Limits limits_;
  probe::Interruption interruption_;
  bool locked_ = false;
  Machine machine_;
  std::vector<Report> stored_;
};

}  // namespace p2pdoctor::cli
