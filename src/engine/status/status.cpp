#include "engine/status/status.hpp"

#include "base/time.hpp"
#include "engine/check/nic_choice.hpp"
#include "engine/status/snapshot.hpp"
#include "judge/report.hpp"
#include "redact/redact.hpp"

namespace p2pdoctor::engine {
namespace {

std::string why_outdated(const StoredState& state, const Conditions& now) {
  if (state.later_format) return "a later release wrote the store: upgrade p2pdoctor";
  if (!state.snapshot)
    return state.complaints.empty() ? "no verdict is stored" : "the store is damaged";
  const auto change = why_changed(state.snapshot->conditions, now);
  return change ? "expired: " + *change : "";
}

}  // namespace

Report status_from(StoredState state, const Machine& now, std::optional<double> max_age) {
  const Conditions conditions = state.conditions_now(now);
  for (const Event& event : state.news_in(now)) state.add_fatal_event(event, conditions.boot);
  const judge::JudgeOptions options{.now = conditions,
                                    .outdated = why_outdated(state, conditions),
                                    .max_age = max_age,
                                    .clock = seconds_now()};
  Report facts = state.snapshot ? std::move(state.snapshot->report) : Report{.machine = now};
  if (!state.snapshot) {
    facts.machine.time.clear();
    redact::remove_secrets(facts.machine);
  }
  facts.machine.host = now.host;  // a container may have stored it under a name of its own
  facts.machine.passive = false;
  facts.machine.interfaces = state.interfaces_for(now);
  scope_for(now, facts.machine);
  refresh_nics(now, state.snapshot && state.snapshot->conditions.same_boot(conditions),
               facts.machine);
  return judge::report_on(state.record, std::move(facts), options);
}

Report status(const Platform& platform, std::optional<double> max_age) {
  Machine now = platform.read_sysfs();
  platform.read_log(now);
  StoredState state = recall(platform, now.system.boot_id.value_or(""));
  for (const std::string& complaint : state.complaints) platform.console.say(complaint);
  return status_from(std::move(state), now, max_age);
}

}  // namespace p2pdoctor::engine
