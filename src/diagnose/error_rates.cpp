#include "diagnose/error_rates.hpp"

namespace p2pdoctor::diagnose {

bool report_error_rates(const Case& facts, bool of_nvlink, Findings& out) {
  const char* link = of_nvlink ? "An NVLink" : "A PCIe link";
  Draft* error = nullptr;
  Draft* warning = nullptr;
  for (const ErrorRate& rate : facts.machine.error_rates) {
    if (rate.of_nvlink() != of_nvlink || !rate.warns()) continue;
    if (rate.fails() && !error)
      error = &out.error(
          Confidence::confirmed, weight::direct - 1,
          fmt::format("{} makes far more errors under load than a sound one does.", link));
    if (!rate.fails() && !warning)
      warning = &out.warning(Confidence::likely, weight::strong,
                             fmt::format("{} makes more errors under load than is normal.", link));
    Draft& draft = rate.fails() ? *error : *warning;
    draft.on(facts.machine.gpu(rate.gpu)).because({"stress", {}, rate.description()});
    if (!facts.machine.gpu_at(rate.device)) draft.blaming(rate.device);
    if (const Pair* pair = rate.peer ? facts.machine.pair(rate.gpu, *rate.peer) : nullptr)
      draft.on({pair}).because(
          {"stress", {}, "of that GPU's links, only " + pair->label() + " makes it climb"});
  }
  return error || warning;
}

}  // namespace p2pdoctor::diagnose
