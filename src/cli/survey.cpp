#include "cli/survey.hpp"

#include <cstdlib>

#include "cli/console.hpp"
#include "collect/collect.hpp"
#include "pci/tree.hpp"
#include "probe/inventory.hpp"

namespace p2pdoctor::cli {

Machine survey_machine() {
  Machine machine = collect::inspect(collect::Root::from_environment());
  machine.passive = true;
  probe::Journal none;
  probe::Supervisor supervisor(machine, none, {}, {.say = say}, 0);
  try {
    probe::take_inventory(supervisor);
  } catch (const probe::Stopped&) {
    // The machine holds all that was learnt, and a note on what hung.
  }
  supervisor.retire_all();
  pci::trace_paths(machine);
  return machine;
}

AllGpusVisible::AllGpusVisible() {
  if (const char* value = std::getenv("CUDA_VISIBLE_DEVICES")) before_ = value;
  ::unsetenv("CUDA_VISIBLE_DEVICES");
}

AllGpusVisible::~AllGpusVisible() {
  if (before_) ::setenv("CUDA_VISIBLE_DEVICES", before_->c_str(), 1);
}

}  // namespace p2pdoctor::cli
