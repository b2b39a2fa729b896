#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/output.hpp"
#include "diagnose/compare/compare.hpp"
#include "engine/inputs.hpp"
#include "fleet/fleet.hpp"
#include "judge/summary.hpp"
#include "render/fleet.hpp"
#include "render/formats.hpp"

namespace p2pdoctor::cli {
namespace {

std::vector<Report> stored_checks() {
  std::vector<std::string> complaints;
  std::vector<Report> checks = platform().store->load_checks(complaints);
  for (const std::string& complaint : complaints) say(complaint);
  return checks;
}

bool is_folder(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent);
}

int diff_fleets(const std::vector<std::string>& paths, bool all, const Output& output) {
  if (paths.size() != 2)
    throw InputError(paths.front() + " is a folder; give a second one to compare it with");
  if (output.redact)
    throw InputError("--redact does not work on folders, whose changes go by host name");
  const FleetChanges changes = fleet::changes_between(paths.front(), paths.back());
  output.write(output.format == "json"       ? fleet_changes_to_json(changes)
               : output.format == "markdown" ? render::fleet_changes_as_markdown(changes, all)
               : output.format == "html"
                   ? render::fleet_changes_as_html(changes)
                   : render::fleet_changes_as_text(changes, all, output.colour()));
  return exit_code_for(changes.verdict);
}

int run_diff(const std::vector<std::string>& files, const Output& output) {
  std::vector<Report> sides =
      files.empty() ? stored_checks() : std::vector<Report>{};  // the later one first
  for (auto file = files.rbegin(); file != files.rend(); ++file) {
    sides.push_back(engine::diagnose_files({*file}));
    if (sides.back().machine.network)
      throw InputError(*file +
                       " is a report of p2pdoctor hosts, and diff compares single machines");
    if (!sides.back().recognised.empty()) continue;
    say("nothing was recognised in " + *file);
    return exit_code::unknown;
  }
  const bool within_one = files.size() == 1 && !sides.front().earlier_runs.empty();
  if (sides.size() < 2 && !within_one) {
    say(files.empty()
            ? "fewer than two checks are stored; run p2pdoctor before and after a change, or give "
              "two files"
            : files.front() + " shows only one run; give a second file to compare it with");
    return exit_code::unknown;
  }
  Report& after = sides.front();
  diagnose::compare(judge::report_on(within_one ? after.earlier_runs.front() : sides[1].machine),
                    after);
  if (output.format != "text") return output.deliver(after);
  output.write(render::changes_as_text(output.as_shown(after), output.colour()));
  return exit_code_for(after.verdict());
}

}  // namespace

Action add_diff(CLI::App& command) {
  const auto files = std::make_shared<std::vector<std::string>>();
  const auto output = std::make_shared<Output>();
  command
      .add_option("FILE", *files,
                  "Before and after, as files or folders of reports; or one paste with both; or "
                  "none, for the last two checks")
      ->expected(0, 2);
  const auto all = std::make_shared<bool>(false);
  command.add_flag("--all", *all, "Of folders, show every line and host, past one screen");
  output->add_options(command);
  return [=] {
    return std::ranges::any_of(*files, is_folder) ? diff_fleets(*files, *all, *output)
                                                  : run_diff(*files, *output);
  };
}

}  // namespace p2pdoctor::cli
