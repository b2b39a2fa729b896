#include "cli/live_check.hpp"

#include <random>
#include <thread>

#include "cli/console.hpp"
#include "cli/state.hpp"
#include "collect/collect.hpp"
#include "diagnose/diagnose.hpp"
#include "diagnose/risk.hpp"
#include "diagnose/speed.hpp"
#include "model/error.hpp"
#include "pci/tree.hpp"
#include "probe/campaign.hpp"
#include "probe/inventory.hpp"
#include "store/folder.hpp"
#include "store/verdicts.hpp"

namespace p2pdoctor::cli {
namespace {

bool confirm_concerns(const std::vector<std::string>& concerns) {
  for (const std::string& concern : concerns) say(concern);
  return ask_yes_or_no(
      "Probing could hang the GPUs or the whole machine. Save your work first. Probe?");
}

}  // namespace

LiveCheck::LiveCheck(LiveOptions options)
    : options_(std::move(options)),
      root_(collect::Root::from_environment()),
      folder_(own_state_folder()),
      lock_(machine_lock()),
      limits_{probe::Seconds(options_.timeout), std::nullopt, options_.keep_going} {
  if (options_.deadline > 0) limits_.deadline = probe::after(probe::Seconds(options_.deadline));
}

bool LiveCheck::take_lock(probe::Seconds patience) {
  const auto until =
      std::min(probe::after(patience), limits_.deadline.value_or(probe::Clock::time_point::max()));
  for (bool first = true; !locked_ && !probe::Interruption::requested(); first = false) {
    locked_ = lock_.try_take();
    if (locked_ || probe::Clock::now() >= until) break;
    if (first) say("another check is running; waiting for it");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return locked_;
}

void LiveCheck::warn(const std::string& message) {
  machine_.note(message);
  say(message);
}

void LiveCheck::warn_about_journal(const probe::Journal& journal) {
  if (options_.loopback > 0 || machine_.pairs.empty() || !journal.trouble().empty()) return;
  if (store::is_short_lived(folder_, machine_.system.container.is(true))) {
    warn("The journal in " + folder_.string() +
         " will not outlive this container or boot, so a freeze would not be remembered. Point "
         "P2PDOCTOR_STATE_DIR at a lasting folder.");
  }
}

bool LiveCheck::is_stored() const {
  return locked_ && options_.loopback == 0 && !machine_.gpus.empty();
}

Report LiveCheck::current_report() const {
  Machine machine = machine_;
  probe::explain_untested(machine, "the check did not get this far");
  for (const Report& earlier : stored_) store::carry_faults(machine, earlier.machine);
  return diagnose::report_on(std::move(machine));
}

void LiveCheck::store_verdict() {
  if (!is_stored()) return;
  Machine known = machine_;
  for (const Report& earlier : stored_) store::carry_everything(known, earlier.machine);
  probe::explain_untested(known, "no check has tested it");
  try {
    store::save_verdict(folder_, diagnose::report_on(std::move(known)));
  } catch (const InputError& error) {
    warn(std::string("The verdict was not stored: ") + error.what() + ".");
  }
}

void LiveCheck::examine(probe::Supervisor& supervisor,
                        const std::function<void(probe::Supervisor&)>& afterwards) {
  if (!locked_) throw probe::Stopped("another check is running");
  probe::take_inventory(supervisor);
  if (!options_.gpus.empty()) probe::select_gpus(machine_, options_.gpus);
  if (options_.loopback > 0) probe::loop_back(machine_, options_.loopback);
  pci::trace_paths(machine_);
  probe::report_freezes(machine_, supervisor.journal());
  if (options_.passive) throw probe::Stopped("--passive probes nothing");

  warn_about_journal(supervisor.journal());
  const auto caution = [&](const Pair& pair) {
    probe::Caution found{diagnose::risk_of(machine_, pair), diagnose::doubt_about(machine_, pair)};
    if (options_.cautious && found.risk.empty()) found.risk = found.doubt;
    return found;
  };
  const auto cleared = probe::pass_gates(machine_, supervisor.journal(), options_.force, caution,
                                         can_ask() ? confirm_concerns : nullptr);
  probe::run_probes(supervisor, cleared);
  if (afterwards) afterwards(supervisor);
}

Report LiveCheck::run(const std::function<void(probe::Supervisor&)>& afterwards) {
  // A check that is started from inside `run` must see the driver's own answers.
  ::unsetenv("P2PDOCTOR_HIDE");
  machine_ = collect::inspect(root_);
  machine_.source = options_.loopback > 0 ? Source::loopback : Source::live;
  machine_.passive = options_.passive;
  machine_.required = options_.required;
  machine_.observed = options_.symptoms;
  const int run = static_cast<int>(std::random_device()() >> 3);
  probe::Journal journal;
  if (options_.loopback == 0) {
    stored_ = store::load(state_folders(), store::verdict_file, machine_.notes);
    journal =
        probe::Journal(folder_ / "journal", machine_.system.boot_id.value_or(""), run, locked_);
  }

  probe::Supervisor supervisor(machine_, journal, limits_,
                               {[this] { store_verdict(); }, say, show_progress}, run);
  try {
    examine(supervisor, afterwards);
  } catch (const probe::Stopped& stopped) {
    probe::explain_untested(machine_, stopped.what());
    if (!machine_.measurements.empty())
      machine_.note(std::string("Measuring ended early: ") + stopped.what() + ".");
    if (!locked_) warn("Nothing was tested: another check is running and holds the lock.");
  }
  supervisor.retire_all();
  diagnose::judge_speed(machine_);            // which decides whether a stored `slow` still stands
  collect::read_kernel_log(root_, machine_);  // the probes may have caused faults
  store_verdict();

  Report report = current_report();
  try {
    if (is_stored()) store::save_check(folder_, report);
  } catch (const InputError&) {
    // Storing the verdict has failed too, and has said why.
  }
  return report;
}

}  // namespace p2pdoctor::cli
