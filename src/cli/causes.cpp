#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "diagnose/manual.hpp"
#include "render/formats.hpp"

namespace p2pdoctor::cli {
namespace {

std::string cause_as_text(const diagnose::Cause& cause, bool colour) {
  render::Terminal out(colour);
  out.line(cause.id + ": " + cause.title, render::Tone::bold);
  out.gap();
  out.paragraph("", cause.explanation);
  out.gap();
  for (const std::string& sign : cause.speaks_for) out.paragraph("For:     ", sign);
  for (const std::string& sign : cause.speaks_against) out.paragraph("Against: ", sign);
  out.gap();
  for (std::size_t i = 0; i < cause.fixes.size(); ++i)
    render::write_fix(out, fmt::format("Fix {}: ", i + 1), cause.fixes[i]);
  out.gap();
  out.paragraph("Sources: ", join(cause.sources, "; "));
  return out.text();
}

std::string index_as_text(const std::vector<diagnose::Cause>& causes, bool colour) {
  render::Terminal out(colour);
  std::vector<render::Row> rows;
  rows.reserve(causes.size());
  for (const diagnose::Cause& cause : causes)
    rows.push_back({{cause.id, render::Tone::bold}, {cause.title}});
  out.table(rows);
  out.gap();
  out.line("p2pdoctor causes ID gives one in full.");
  return out.text();
}

}  // namespace

Action add_causes(CLI::App& command) {
  const auto id = std::make_shared<std::string>();
  const auto output = std::make_shared<Output>();
  command.add_option("ID", *id, "A cause, such as acs-redirect");
  output->add_options(command, {"text", "json", "markdown"});
  return [=] {
    std::vector<diagnose::Cause> causes = diagnose::catalogue();
    std::erase_if(causes,
                  [&](const diagnose::Cause& cause) { return !id->empty() && cause.id != *id; });
    if (causes.empty())
      throw InputError("there is no cause '" + *id + "'; p2pdoctor causes lists them");
    output->write(output->format == "json"       ? diagnose::causes_as_json(causes)
                  : output->format == "markdown" ? diagnose::causes_as_markdown(causes)
                  : id->empty()                  ? index_as_text(causes, output->colour())
                                                 : cause_as_text(causes.front(), output->colour()));
    return exit_code::ok;
  };
}

}  // namespace p2pdoctor::cli
