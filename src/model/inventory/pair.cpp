#include "model/inventory/pair.hpp"
#include <fmt/format.h>
#include "base/text.hpp"
#include "model/report/summary.hpp"

namespace p2pdoctor {

PairVerdict verdict_of_failure(Outcome outcome) {
  if (outcome == Outcome::hang) return PairVerdict::hang;
  return outcome == Outcome::corrupt ? PairVerdict::corrupt : PairVerdict::error;
}

const ProbeResult* worst_of(const std::vector<ProbeResult>& probes) {
  const ProbeResult* worst = nullptr;
  for (const ProbeResult& probe : probes) {
    if (!probe.failed()) continue;
    if (!worst || verdict_of_failure(probe.result) > verdict_of_failure(worst->result)) {
      worst = &probe;
    }
  }
  return worst;
}

const ProbeResult* Pair::probe(std::string_view name) const {
  for (const ProbeResult& probe : probes) {
    if (probe.name == name) return &probe;
  }
  return nullptr;
}

std::string SummaryRow::label() const {
  if (subject == SubjectKind::pair) return fmt::format("{}->{}", gpus.at(0), gpus.at(1));
  return gpus.empty() ? nic : gpu_list(gpus) + (nic.empty() ? "" : " with " + nic);
}

std::string Pair::label() const { return std::to_string(from) + "->" + std::to_string(to); }

}  // namespace p2pdoctor
