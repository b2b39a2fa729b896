#pragma once

// A known good report as the requirement. Unless they are given one, these read the baseline in
// `machine.required`, and do nothing without it.

#include <optional>
#include <string>
#include <vector>

#include "model/report/report.hpp"

namespace p2pdoctor::diagnose {

// Throws InputError, with the reason, for a report that is not known to be good.
Baseline baseline_from(const Report& report);

// Readdresses the baseline to this machine's GPUs. Returns how the hardware differs, if it does.
std::string fit_baseline(Machine& machine);

// The indices of these GPUs; nothing if one is missing or out of scope.
std::optional<std::vector<int>> place_of(const Machine& machine, const std::vector<BusId>& devices);

// How many NIC ports are active, at that many Gb/s or more. Nothing for a report that cannot tell,
// such as one of a release that did not look for NICs.
std::optional<int> active_ports(const Machine& machine, int least_rate = 0);

// Whether the two are of the same test and GPUs, at sizes that give the same rate.
bool answers(const Machine& machine, const Measurement& measurement,
             const Baseline::Figure& wanted);

// Gives the measurement the baseline's as a bar, if there is one for it. That of a path to a NIC
// must have its GPU in `from`.
void hold_to_baseline(const Machine& machine, Measurement& measurement);

struct Shortfall {
  std::string what;  // an Asset's name, or "bandwidth"
  std::string text;
  double share = 0;  // of the baseline's
};
// The measurements must have been held to it. They stand on their own, even without the baseline.
std::vector<Shortfall> baseline_shortfalls(const Machine& machine);

// Why the measurements cannot show that the baseline is met, or nothing.
std::string baseline_gap(const Machine& machine);

// What of the baseline this run says nothing about.
std::vector<std::string> not_compared(const Machine& machine);
std::vector<std::string> remarks_on_baseline(const Machine& machine);

// Takes over each count that the earlier machine fell short of, until it is seen to be met.
void keep_unmet_counts(Machine& machine, const Machine& earlier);

}  // namespace p2pdoctor::diagnose
