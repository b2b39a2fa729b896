#include "cli/state.hpp"

#include "cli/console.hpp"
#include "collect/collect.hpp"
#include "diagnose/diagnose.hpp"
#include "store/folder.hpp"
#include "store/verdicts.hpp"

namespace p2pdoctor::cli {

std::vector<std::filesystem::path> state_folders() {
  return store::all_folders(collect::host_name(collect::Root::from_environment()));
}

std::filesystem::path own_state_folder() { return state_folders().front(); }

// Users have state folders of their own, so the lock also takes a folder that all of them share.
store::Lock machine_lock() {
  const std::filesystem::path folder = own_state_folder();
  std::error_code reported_by_the_first_write;
  std::filesystem::create_directories(folder, reported_by_the_first_write);
  return store::Lock({folder, collect::Root::from_environment().locate("/sys/bus/pci/devices")});
}

std::optional<Report> stored_verdict() {
  std::vector<std::string> complaints;
  auto reports = store::load(state_folders(), store::verdict_file, complaints);
  for (const std::string& complaint : complaints) say(complaint);
  if (reports.empty()) return std::nullopt;
  if (reports.size() == 1) return reports.front();
  store::carry_everything(reports.front().machine, reports.back().machine);
  return diagnose::report_on(reports.front().machine);
}

}  // namespace p2pdoctor::cli
