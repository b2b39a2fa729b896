#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/commands.hpp"

namespace p2pdoctor::cli {
namespace {

// CLI11 keeps the members of a set only in its description, as "TEXT:{a,b}".
std::string choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const auto open = type.find('{');
  if (open == std::string::npos) return {};
  std::string choices = type.substr(open + 1, type.find('}') - open - 1);
  std::ranges::replace(choices, ',', ' ');
  return choices;
}

// A function that both shells read. It prints the words that may come next; none stands for files.
std::string word_lister(const CLI::App& app) {
  std::string values;
  std::string options;
  std::vector<std::string> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    const std::string& name = commands.emplace_back(command->get_name());
    std::vector<std::string> flags;
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_lnames().empty()) continue;
      flags.push_back("--" + option->get_lnames().front());
      if (const std::string choices = choices_of(*option); !choices.empty())
        values += fmt::format("    {}:{}:*) echo {} ;;\n", name, flags.back(), choices);
    }
    options += fmt::format("    {}:*:-*) echo {} ;;\n", name, join(flags, " "));
  }
  return fmt::format(
      R"(# Arguments: the program, its first argument, the previous word, and this one.
_p2pdoctor_words() {{
  local command=$2
  case $command in -*) command=check ;; esac
  case $command:$3:$4 in
{}{}    bench:--test:*) "$1" bench --list ;;
    causes:causes:*) "$1" causes | awk '/^  / {{ print $1 }}' ;;
    "$4:$1:$4") echo {} ;;
  esac
}}
)",
      values, options, join(commands, " "));
}

}  // namespace

std::string bash_completion(const CLI::App& app) {
  return "# shellcheck shell=bash\n# Made by: p2pdoctor generate bash\n" + word_lister(app) +
         R"sh(_p2pdoctor() {
  local word=${COMP_WORDS[COMP_CWORD]} words
  words=$(_p2pdoctor_words "${COMP_WORDS[0]}" "${COMP_WORDS[1]}" "${COMP_WORDS[COMP_CWORD - 1]}" "$word")
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _p2pdoctor p2pdoctor
)sh";
}

std::string zsh_completion(const CLI::App& app) {
  return "#compdef p2pdoctor\n# Made by: p2pdoctor generate zsh\n" + word_lister(app) +
         R"sh(compadd -- $(_p2pdoctor_words "$words[1]" "$words[2]" "$words[CURRENT-1]" "$words[CURRENT]") || _files
)sh";
}

}  // namespace p2pdoctor::cli
