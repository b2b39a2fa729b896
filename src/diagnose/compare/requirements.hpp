#pragma once

#include "model/report/report.hpp"

namespace p2pdoctor::diagnose {

// What the machine was required to have, and has not.
std::vector<std::string> shortfalls_of(const Machine& machine);
bool lacks_required_rdma(const Machine& machine);  // or NICs

// Whether --min-bandwidth is about this figure: those of P2P, or all where there are none. A
// figure under load is not held to it, nor a brief one that was measured again.
bool is_p2p_rate(const Measurement& figure);
bool is_held_to_minimum(const Measurement& figure, const std::vector<Measurement>& all);

// Give figures their `required` rate: as each comes, and once all are in. A brief copy waits for
// the latter, since a better measurement may follow it.
void set_first_bars(const Machine& machine, Measurement& figure);
void set_final_bars(const Machine& machine, std::vector<Measurement>& all);

// For storing: a rate stands with the figure that fell short of it.
void drop_rates(Requirements& required);

// What is still asked of the machine from an earlier check. A demand ends once it is seen to be
// met.
Requirements still_unmet(const Requirements& earlier, const Machine& machine);

}  // namespace p2pdoctor::diagnose
