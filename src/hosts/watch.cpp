#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "hosts/survey.hpp"

namespace p2pdoctor::hosts {

void Watch::see(const Trial& trial, const Answers& answers) {
  if (worst_answer(answers).result == Outcome::corrupt) corrupt_.push_back(trial);
  for (std::size_t i = 0; i < trial.ends.size(); ++i) {
    const End& end = trial.ends[i];
    const ProbeResult& result = answers[i].result;
    Host& host = survey_.hosts[end.host];
    if (!is_own_failure(result) || !host.takes_part()) continue;
    host.failed = true;
    survey_.blamed.insert(end);
    survey_.add_result(end, {trial.test, end.port, result});
    survey_.blames.push_back({Scope::host,
                              cause_of(trial.test, result, Scope::host),
                              {host.name},
                              fmt::format("in {}, {}", name_of(trial.test), result.reason)});
  }
}

void Watch::blame_unexplained_wrong_data() {
  std::set<std::string> named;
  for (const Blame& blame : survey_.blames) {
    if (blame.excludes() || blame.cause == "network-corruption")
      named.insert(blame.hosts.begin(), blame.hosts.end());
  }
  for (const Trial& trial : std::exchange(corrupt_, {})) {
    const std::vector<std::string> names = survey_.names(trial.ends);
    if (std::ranges::any_of(names, [&](const std::string& name) { return named.contains(name); }))
      continue;
    named.insert(names.begin(), names.end());
    survey_.blames.push_back(
        {Scope::either, "network-corruption", names,
         fmt::format("one of these {}, or what joins them, delivered wrong data in {}",
                     names.size() == 2 ? "two" : "hosts", name_of(trial.test)),
         "", Confidence::likely});
    for (const End& end : trial.ends)
      survey_.skip(end, trial.test, {Why::uncovered, "data arrived wrong in a test with it"});
  }
}

}  // namespace p2pdoctor::hosts
