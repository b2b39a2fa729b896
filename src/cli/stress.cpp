#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/live_options.hpp"
#include "cli/output.hpp"
#include "cli/units.hpp"

namespace p2pdoctor::cli {

Action add_stress(CLI::App& command) {
  const auto options = std::make_shared<engine::CheckOptions>();
  const auto output = std::make_shared<Output>();
  options->stress_seconds = 30;
  constexpr double a_month = 31 * 86400;
  command
      .add_option_function<double>(
          "--for", [options](double seconds) { options->stress_seconds = seconds; },
          "How long: seconds (30), or 15m, 12h; at most 31d")
      ->transform(as_seconds())
      ->check(CLI::Range(1e-9, a_month).description(""))
      ->type_name("DURATION");
  add_probing_options(command, *options);
  add_requirement_options(command, *options);
  output->add_options(command);
  return [=] { return output->deliver(engine::check(platform(), *options)); };
}

}  // namespace p2pdoctor::cli
