#include "engine/check/steps.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "diagnose/compare/baseline.hpp"
#include "engine/inputs.hpp"

namespace p2pdoctor::engine {
namespace {

bool will_measure(const CheckOptions& options, const Baseline::Figure& wanted) {
  const Benchmark* which = find_benchmark(wanted.test);
  if (!which || !bench::can_measure(*which)) return false;
  if (!options.benchmarks || !options.benchmarks->chosen) return true;
  const bench::Plan& plan = *options.benchmarks;
  if (!plan.sweep && plan.bytes > 0 && plan.bytes != wanted.bytes) return false;
  return std::ranges::any_of(plan.cases, [&](const Benchmark* listed) {
    return which == (plan.sweep ? sweep_of(*listed) : listed);
  });
}

}  // namespace

Baseline read_baseline(const std::string& file) {
  try {
    return diagnose::baseline_from(diagnose_files({file}));
  } catch (const InputError& error) {
    const std::string why = error.what();
    throw InputError("--baseline: " + (why.starts_with(file) ? why : file + ": " + why));
  }
}

void adopt_baseline(Machine& machine, const CheckOptions& options) {
  if (!machine.required.baseline) return;
  if (options.loopback > 0)
    throw InputError("--baseline: a loopback run tests no link, so it has nothing to compare");
  if (const std::string how = diagnose::fit_baseline(machine); !how.empty())
    throw InputError("--baseline: it is from other hardware: " + printable(how));
  Baseline& baseline = machine.required.baseline.value();
  for (const Baseline::Figure& wanted : baseline.measurements) {
    if (will_measure(options, wanted)) add_once(baseline.due, wanted.test);
  }
  if (baseline.due.empty() && options.benchmarks && options.benchmarks->chosen) {
    throw InputError(
        "--baseline: it has no bandwidth of the chosen tests at that size. Without --test, --size "
        "and --sweep, bench measures what it has");
  }
}

}  // namespace p2pdoctor::engine
