#pragma once

// The only place that makes a verdict.

#include "judge/judge.hpp"
#include "judge/summary.hpp"

namespace p2pdoctor::judge {

// The verdict on each GPU, pair, path and group and on the node, with its causes. Of `facts`, only
// what describes the machine is used.
Report report_on(const Record& record, Report facts, const JudgeOptions& options);

struct FaultHere {
  ResultRef result;
  std::vector<int> gpus;  // of its subject; empty if that is not in the machine
};
// The open faults, but for those whose parts are here and whose routes are gone.
std::vector<FaultHere> open_faults(const Record& record, const Machine& machine);

// The pairs and paths that have passed, in any boot, under the settings of now, and not failed
// since.
std::vector<Subject> passed_before(const Record& record, const Machine& machine,
                                   const Conditions& now);

// The fatal events in the machine's kernel log that the record does not hold yet.
std::vector<Event> new_fatal_events(const Record& record, const Machine& machine);

// Steps of report_on(). Each replaces what the machine said on its matter.
void list_results(const Judge& judge, const JudgeOptions& options, Machine& machine);
void list_events(const Record& record, const History& history, const std::string& boot,
                 Machine& machine);

}  // namespace p2pdoctor::judge
