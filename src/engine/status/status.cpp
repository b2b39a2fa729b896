#include "engine/status/status.hpp"

#include "base/time.hpp"
#include "engine/check/nic_choice.hpp"
#include "engine/status/snapshot.hpp"
#include "judge/report.hpp"

namespace p2pdoctor::engine {
namespace {

std::string why_outdated(const Memory& memory, const Conditions& now) {
  if (memory.later_format) return "a later release wrote the store: upgrade p2pdoctor";
  if (!memory.snapshot)
    return memory.complaints.empty() ? "no verdict is stored" : "the store is damaged";
  const auto change = why_changed(memory.snapshot->conditions, now);
  return change ? "expired: " + *change : "";
}

}  // namespace

Report status_from(Memory memory, const Machine& now, std::optional<double> max_age) {
  const Conditions conditions = memory.conditions_now(now);
  for (const Event& event : memory.news_in(now)) memory.add_sighting(event, conditions.boot);
  const judge::JudgeOptions options{.now = conditions,
                                    .outdated = why_outdated(memory, conditions),
                                    .max_age = max_age,
                                    .clock = seconds_now()};
  Report facts = memory.snapshot ? std::move(memory.snapshot->report) : Report{.machine = now};
  if (!memory.snapshot) facts.machine.time.clear();
  facts.machine.host = now.host;  // a container may have stored it under a name of its own
  facts.machine.passive = false;
  scope_for(now, facts.machine);
  refresh_nics(now, memory.snapshot && memory.snapshot->conditions.same_boot(conditions),
               facts.machine);
  return judge::report_on(memory.record, std::move(facts), options);
}

Report status(const Host& host, std::optional<double> max_age) {
  Machine now = host.glance();
  host.read_log(now);
  Memory memory = recall(host, now.system.boot_id.value_or(""));
  for (const std::string& complaint : memory.complaints) host.voice.say(complaint);
  return status_from(std::move(memory), now, max_age);
}

}  // namespace p2pdoctor::engine
