#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/live_options.hpp"
#include "cli/output.hpp"
#include "engine/inputs.hpp"

namespace p2pdoctor::cli {

Action add_report(CLI::App& command) {
  const auto options = std::make_shared<engine::CheckOptions>();
  options->nccl = engine::NcclTest::if_found;
  const auto logs = std::make_shared<std::vector<std::string>>();
  const auto output = std::make_shared<Output>(Output{.format = "markdown", .redact = true});
  command.add_option("LOG", *logs, "Logs of the job that failed");
  add_check_options(command, *options);
  output->add_options(command);
  return [=] { return output->deliver(engine::check_with_logs(platform(), *options, *logs)); };
}

}  // namespace p2pdoctor::cli
