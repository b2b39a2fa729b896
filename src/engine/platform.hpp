#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "store/lock.hpp"
#include "store/store.hpp"
#include "supervise/holds.hpp"

namespace p2pdoctor::engine {

// How a job reaches whoever started it.
struct Console {
  std::function<void(const std::string&)> say = [](const std::string&) {};
  std::function<void(const std::string&)> progress = [](const std::string&) {};
  probe::Confirm confirm{};  // empty if there is nobody to ask
};

// All that a job knows of the world, so that a test can give it another.
struct Platform {
  std::function<Machine()> inspect;
  // Quick, and safe beside a driver that is stuck. Its environment still has its secrets.
  std::function<Machine()> read_sysfs;
  std::function<bool(Machine&)> read_log;
  probe::Launcher launch;
  std::shared_ptr<store::Store> store;
  std::vector<std::filesystem::path> folders{};  // with journals; the first is this user's own
  std::filesystem::path shared_folder{};         // one that every user can lock
  Console console{};
  std::function<std::vector<Reading>(const Machine&)> read_aer{};
  std::function<std::string()> find_nccl = [] { return std::string(); };

  // What keeps checks and fixes apart. It is not taken yet. Creates this user's folder.
  [[nodiscard]] store::Lock lock() const;
};

Platform this_platform(Console console);

}  // namespace p2pdoctor::engine
