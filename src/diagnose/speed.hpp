#pragma once

#include <string>
#include <vector>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::diagnose {

// Puts the link's limit beside a measurement.
void set_limit(const Machine& machine, Measurement& measurement);
void set_nic_limit(const Machine& machine, const Subject& path, Measurement& measurement);
void set_limits(Machine& machine);

// The same measurements, each beside what its pair reached through the host, if that was measured.
std::vector<Measurement> with_staged_rates(std::vector<Measurement> measurements);

// Why the measurement makes its pair `slow`, or nothing. This is the one threshold.
std::string why_slow(const Measurement& measurement);

// Large enough for its rate to be the link's.
inline bool is_large(const Measurement& measurement) {
  return measurement.bytes.value_or(1 << 20) >= 1 << 20;
}
// One large copy in one direction, over P2P or the host link.
bool is_plain_copy(const Measurement& measurement);

// Whether a quick copy is worth measuring properly. `host_rate` is that of a pair's slower host
// link.
bool looks_low(const Measurement& quick, std::optional<double> host_rate);
// Whether the pair's copy through the host could yet make this measurement `slow`.
bool staged_copy_decides(const Measurement& measurement, std::optional<double> host_rate);
// The benchmark that repeats a quick copy properly, and its measurement, which then speaks instead.
std::string_view proper_test_for(const Measurement& quick);
const Measurement* proper_measurement_for(const Measurement& measurement,
                                          const std::vector<Measurement>& all);

// What the links on a measurement's way allow. Unlike its limit, a copy through the host has one
// too.
std::optional<double> ceiling_of(const Machine& machine, const Measurement& measurement);
bool differ_beyond_noise(double before, double after);
// Whether ceilings (0 if unknown) moved as a measurement did, and far enough to account for its
// `ratio`.
bool links_account_for(double ceiling_before, double ceiling_after, double ratio);

inline bool falls_short(const Measurement& measurement) {
  return measurement.value && measurement.required && *measurement.value < *measurement.required;
}
std::string shortfall_of(const Measurement& measurement);

// A one-way measurement that is well below its link or its staged copy. It is evidence for a cause,
// and decides no verdict.
struct Lag {
  const Measurement* measurement;
  const Pair* pair;  // null for a host link
  Evidence evidence;
};
std::vector<Lag> lags_of(const Machine& machine);

}  // namespace p2pdoctor::diagnose
