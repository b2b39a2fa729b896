#include "diagnose/remarks.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "diagnose/links.hpp"
#include "diagnose/tables/bus_bandwidth.hpp"

namespace p2pdoctor::diagnose {
namespace {

std::optional<double> narrowest_link(const Machine& machine, const Collective& done) {
  std::optional<double> limit;
  const bool direct = !has(done.transports, "SHM") && !has(done.transports, "NET");
  for (const Pair& pair : machine.pairs) {
    if (!has(done.gpus, pair.from) || !has(done.gpus, pair.to)) continue;
    const auto own =
        direct ? pair_limit(machine, pair) : host_limit(machine, machine.gpu(pair.from));
    if (!own) return std::nullopt;
    limit = std::min(limit.value_or(*own), *own);
  }
  return limit;
}

std::string on_failure(const Machine& machine, const NcclFailure& failure) {
  std::string text;
  if (failure.narrowest != failure.first)
    text = fmt::format("NCCL also fails on {} alone. ", gpu_list(failure.narrowest->gpus));
  if (!failure.cure.empty()) {
    return fmt::format(
        "{}The smallest change with which NCCL passed is {}{}. `p2pdoctor env` and `p2pdoctor run` "
        "keep jobs off this fault.",
        text, variables_text(failure.cure),
        failure.cure.contains(nccl::interface) ? ", which suits only jobs on one host" : "");
  }
  if (failure.controlled) return text + "NCCL passed with none of the changes that were tried.";
  const bool hung = std::ranges::count(machine.collectives, Outcome::hang, &Collective::result) > 0;
  return text + (hung ? "No setting was tried after NCCL's hang: `p2pdoctor check --nccl "
                        "--keep-going` looks for one that works."
                      : "No other setting was tried for NCCL.");
}

std::optional<std::string> on_speed(const Collective& done) {
  if (done.operation != Operation::all_reduce || !done.bus_bandwidth) return std::nullopt;
  const bool low = done.pass_mark ? *done.bus_bandwidth < tolerated_share * *done.pass_mark
                                  : *done.bus_bandwidth < done.link_limit.value_or(0) / 4;
  if (!low) return std::nullopt;
  return fmt::format(
      "NCCL's all-reduce is right, but at {:.3g} GB/s it is well below {}. Links that GPUs share "
      "can account for that; `p2pdoctor bench` shows whether one link is slow.",
      *done.bus_bandwidth, done.pass_mark ? "the pass mark for these GPUs" : "its narrowest link");
}

}  // namespace

void set_collective_limits(Machine& machine) {
  for (Collective& done : machine.collectives) {
    done.link_limit = done.bus_bandwidth ? narrowest_link(machine, done) : std::nullopt;
    const bool comparable = done.operation == Operation::all_reduce && done.bytes >= 1 << 30;
    done.pass_mark = comparable ? all_reduce_pass_mark(machine, static_cast<int>(done.gpus.size()))
                                : std::nullopt;
  }
}

bool nccl_is_cleared(const Machine& machine) {
  return !nccl_failure(machine.collectives) &&
         std::ranges::all_of(all_operations, [&](Operation operation) {
           return std::ranges::any_of(machine.collectives, [&](const Collective& done) {
             return done.operation == operation && done.passed() &&
                    done.gpus == machine.gpus_in_scope();
           });
         });
}

std::vector<std::string> remarks_on_collectives(const Machine& machine) {
  if (const auto failure = nccl_failure(machine.collectives))
    return {on_failure(machine, *failure)};
  std::vector<std::string> remarks;
  for (const Collective& done : machine.collectives) {
    if (const auto remark = on_speed(done)) remarks.push_back(*remark);
  }
  if (!nccl_is_cleared(machine) || machine.has_faults() || machine.has_untested()) return remarks;
  const Collective& last = machine.collectives.back();
  Variables detours = nccl::route_settings(last.environment);
  std::erase_if(detours, [](const auto& setting) { return setting.second.empty(); });
  remarks.push_back(fmt::format(
      "This machine and NCCL {} are cleared for jobs on this host{}. If a job still fails, look at "
      "its own ranks and memory, at the network between hosts, and at whether it loads this NCCL: "
      "run it with NCCL_DEBUG=INFO, and give its log to `p2pdoctor explain`.",
      last.version, detours.empty() ? "" : " that set " + variables_text(detours)));
  return remarks;
}

}  // namespace p2pdoctor::diagnose
