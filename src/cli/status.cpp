#include "render/formats.hpp"

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/output.hpp"
#include "cli/units.hpp"
#include "engine/status/status.hpp"

namespace p2pdoctor::cli {
namespace {

int run_status(std::optional<double> max_age, const Output& output) {
  const Report report = engine::status(platform(), max_age);
  if (output.format == "text") {
    output.write(render::status_as_text(output.as_shown(report), output.colour()));
  } else if (output.format == "line" || output.format == "prometheus") {
    const Report shown = output.as_shown(report);

    output.write(output.format == "line" ? render::as_line(shown.summary)
                                         : render::as_metrics(shown));
  } else {
    return output.deliver(report);
  }
  return exit_code_for(report.verdict());
}

}  // namespace

Action add_status(CLI::App& command) {
  const auto max_age = std::make_shared<std::optional<double>>();
  const auto output = std::make_shared<Output>();
  command
      .add_option_function<double>(
          "--max-age", [max_age](double seconds) { *max_age = seconds; },
          "Older passes have expired: seconds, or 15m, 12h, 7d")
      ->transform(as_seconds())
      ->check(CLI::Range(0.0, 1e12).description(""))
      ->type_name("AGE");
  output->add_options(command, {"text", "line", "prometheus", "json", "markdown", "html"});
  return [=] { return run_status(*max_age, *output); };
}

}  // namespace p2pdoctor::cli
