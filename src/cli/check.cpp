#include <algorithm>
#include <thread>

#include "bench/session.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/live_check.hpp"
#include "cli/output.hpp"
#include "cli/survey.hpp"
#include "diagnose/diagnose.hpp"

namespace p2pdoctor::cli {
namespace {

bool fabric_is_down() {
  return std::ranges::any_of(
      diagnose::report_on(survey_machine()).findings, [](const Finding& finding) {
        return finding.cause == "fabric-manager" && finding.severity == Severity::error;
      });
}

// GPUs may join the fabric after its service has started, and a check at boot must not blame it.
void wait_for_fabric(probe::Seconds patience) {
  const auto until = probe::after(patience);
  for (bool first = true; probe::Clock::now() < until && fabric_is_down(); first = false) {
    if (first) say("the NVSwitch fabric is not set up yet; waiting for it");
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

}  // namespace

Action add_check(CLI::App& command) {
  const auto options = std::make_shared<LiveOptions>();
  const auto output = std::make_shared<Output>();
  const auto fabric_patience = std::make_shared<double>(0);
  options->add_check_options(command);
  command
      .add_option("--wait-for-fabric", *fabric_patience,
                  "First wait up to this many seconds for Fabric Manager")
      ->check(CLI::Range(0.0, 86400.0));
  output->add_options(command);
  return [=] {
    wait_for_fabric(probe::Seconds(*fabric_patience));
    LiveCheck check(*options);
    check.take_lock(probe::Seconds(options->timeout));
    return output->deliver(check.run(bench::measure_briefly));
  };
}

}  // namespace p2pdoctor::cli
