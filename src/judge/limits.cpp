#include "judge/limits.hpp"

#include "diagnose/speed.hpp"

namespace p2pdoctor::judge {

std::vector<FaultKind> faults_in(const Result& result) {
  if (result.probe.failed()) return {FaultKind::broken};
  if (result.errors && result.errors->fails()) return {FaultKind::errors};
  std::vector<FaultKind> kinds;
  if (!result.probe.passed() || !result.measurement) return kinds;
  if (!diagnose::why_slow(*result.measurement).empty()) kinds.push_back(FaultKind::slow);
  if (diagnose::falls_short(*result.measurement)) kinds.push_back(FaultKind::below_requirement);
  return kinds;
}

bool is_within_limits(const Result& pass, const Result& fault, FaultKind kind) {
  if (kind == FaultKind::broken) return true;
  if (kind == FaultKind::errors) return pass.errors && !pass.errors->fails();
  if (!pass.measurement || !pass.measurement->value) return false;
  Measurement now = *pass.measurement;
  const Measurement& then = fault.measurement.value();
  for (const auto limit :
       {&Measurement::limit, &Measurement::through_host, &Measurement::required}) {
    if (!(now.*limit)) now.*limit = then.*limit;
  }
  // A lower --min-bandwidth takes the place of a higher one, and not of a baseline.
  if (now.baseline.has_value() != then.baseline.has_value())
    now.required = std::max(now.required, then.required);
  return kind == FaultKind::slow ? diagnose::why_slow(now).empty() : !diagnose::falls_short(now);
}

std::string describe(const Result& fault, FaultKind kind) {
  if (kind == FaultKind::broken)
    return (fault.probe.is(Probe::alone) && fault.probe.code != Why::froze ? "its test " : "") +
           fault.probe.description();
  if (kind == FaultKind::errors) return fault.errors.value().description();
  return (kind == FaultKind::slow ? diagnose::why_slow
                                  : diagnose::shortfall_of)(fault.measurement.value());
}

}  // namespace p2pdoctor::judge
