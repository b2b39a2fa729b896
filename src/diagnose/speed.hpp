#pragma once

#include <string>
#include <vector>

#include "model/inventory/machine.hpp"

namespace p2pdoctor::diagnose {

// Puts the link's limit beside a figure.
void set_limit(const Machine& machine, Measurement& figure);
void set_nic_limit(const Machine& machine, const Subject& path, Measurement& figure);
void set_limits(Machine& machine);

// The same figures, each beside what its pair reached through the host, if that was measured.
std::vector<Measurement> with_staged_rates(std::vector<Measurement> figures);

// Why the figure makes its pair `slow`, or nothing. This is the one threshold.
std::string why_slow(const Measurement& figure);

// Large enough for its rate to be the link's.
inline bool is_large(const Measurement& figure) {
  return figure.bytes.value_or(1 << 20) >= 1 << 20;
}
// One large copy in one direction, over P2P or the host link.
bool is_plain_copy(const Measurement& figure);

// Whether a brief copy is worth measuring properly. `host_rate` is that of a pair's slower host
// link.
bool looks_low(const Measurement& brief, std::optional<double> host_rate);
// Whether the pair's copy through the host could yet make this figure `slow`.
bool staged_copy_decides(const Measurement& figure, std::optional<double> host_rate);
// The benchmark that repeats a brief copy properly, and its figure, which then speaks instead.
std::string_view proper_test_for(const Measurement& brief);
const Measurement* proper_figure_for(const Measurement& figure,
                                     const std::vector<Measurement>& all);

// What the links on a figure's way allow. Unlike its limit, a copy through the host has one too.
std::optional<double> ceiling_of(const Machine& machine, const Measurement& figure);
bool differ_beyond_noise(double before, double after);
// Whether ceilings (0 if unknown) moved as a figure did, and far enough to account for its `ratio`.
bool links_account_for(double ceiling_before, double ceiling_after, double ratio);

inline bool falls_short(const Measurement& figure) {
  return figure.value && figure.required && *figure.value < *figure.required;
}
std::string shortfall_of(const Measurement& figure);

// A one-way figure that is well below its link or its staged copy. It is evidence for a cause, and
// decides no verdict.
struct Lag {
  const Measurement* figure;
  const Pair* pair;  // null for a host link
  Evidence evidence;
};
std::vector<Lag> lags_of(const Machine& machine);

}  // namespace p2pdoctor::diagnose
