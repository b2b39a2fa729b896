#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands.hpp"

namespace p2pdoctor::cli {
namespace {

constexpr const char* page_start = R"(.\" Made by: p2pdoctor generate man
.TH P2PDOCTOR 1
.SH NAME
p2pdoctor \- prove whether peer-to-peer works between NVIDIA GPUs, and say why not
.SH SYNOPSIS
.B p2pdoctor
[\fICOMMAND\fR] [\fIOPTIONS\fR]
.SH DESCRIPTION
A driver can offer peer access that hangs or returns wrong data.
.B p2pdoctor
moves checked data over every pair of GPUs, and between each GPU and its nearest RDMA network cards,
in worker processes under deadlines.
.SH COMMANDS
)";

constexpr const char* page_end = R"(.SH EXIT STATUS
0: no problem found. 1: a problem. 2: bad usage, or refused input. 3: could not tell.
.SH ENVIRONMENT
.TP
.B P2PDOCTOR_STATE_DIR
Where the journal and the verdict live. The default is /var/lib/p2pdoctor for root, and else a
folder for each host under ~/.local/state/p2pdoctor.
.TP
.B P2PDOCTOR_HOST
The name that reports give this host.
.TP
.B NO_COLOR
Turns colour off.
.SH FILES
.TP
.B /usr/share/doc/p2pdoctor/docs
The manual.
.TP
.B /usr/share/p2pdoctor/deploy
Scripts and settings for systemd, Slurm, NHC, Kubernetes and Prometheus.
)";

std::string as_roff(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '-' || letter == '\\') escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string entry_for(const CLI::Option& option) {
  std::vector<std::string> names;
  for (const std::string& name : option.get_snames()) names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
  const bool takes_a_value = !names.empty() && option.get_items_expected_max() > 0;
  if (names.empty()) names.push_back(option.get_name());
  return fmt::format(".TP\n\\fB{}\\fR{}\n\\&{}.\n", as_roff(join(names, ", ")),
                     takes_a_value ? " \\fI" + as_roff(option.get_type_name()) + "\\fR" : "",
                     as_roff(option.get_description()));
}

}  // namespace

std::string manual_page(const CLI::App& app) {
  std::string page = page_start;
  for (const CLI::App* command : app.get_subcommands({})) {
    page += fmt::format(".TP\n.B {}\n{}.\n.RS\n", command->get_name(),
                        as_roff(command->get_description()));
    for (const CLI::Option* option : command->get_options()) {
      if (option != command->get_help_ptr()) page += entry_for(*option);
    }
    page += ".RE\n";
  }
  return page + page_end;
}

}  // namespace p2pdoctor::cli
