#pragma once

// A stored verdict for people, for schedulers and for Prometheus.

#include <string>

#include "model/summary.hpp"

namespace p2pdoctor::render {

std::string status_as_text(const Report& report, bool colour);

// "corrupt: acs-redirect (likely); 0->1, 1->0". At most 80 bytes with its newline, all ASCII, and
// with nothing that a shell would act on inside quotes.
std::string as_line(const Summary& condition);

// The text format of node_exporter's textfile collector, which allows no timestamps.
std::string as_metrics(const Report& report);

}  // namespace p2pdoctor::render
