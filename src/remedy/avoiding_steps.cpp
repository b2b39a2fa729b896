
#include "base/text.hpp"
#include "remedy/avoidance.hpp"
#include "remedy/steps.hpp"

namespace p2pdoctor::remedy {

void plan_avoidance(const Report& report, Plan& plan) {
  const Machine& machine = report.machine;
  const bool unlocated =
      pairs_to_hide(report.summary, false).empty() &&
      (has(report.symptoms, Symptom::hang) || has(report.symptoms, Symptom::corrupt));
  const HiddenPairs hidden =
      pairs_to_hide(report.summary, unlocated || machine.source == Source::live);
  std::string docker;
  for (const Setting& setting : settings_for(report, hidden, Means::variables))
    docker += " -e " + variables_text({{setting.name, setting.value}});
  if (docker.empty() || (report.verdict() != Verdict::problem && plan.steps.empty())) return;
  if (hidden.empty()) {
    return plan.now.push_back({.aim = Aim::workaround,
                               .action = "Give NCCL the setting that goes round the failure.",
                               .commands = {variables_text(nccl_workaround(report)) + " COMMAND"},
                               .cost = "Collectives may be slower.",
                               .undo = "Start programs without it."});
  }
  std::string pairs = list_hidden(machine, hidden);
  std::erase(pairs, ' ');
  const std::string command =
      "p2pdoctor run" + (machine.source == Source::live ? "" : " --deny " + pairs) + " -- COMMAND";
  plan.now.push_back({.aim = Aim::workaround,
                      .action = "Keep programs off the pairs " + list_hidden(machine, hidden) + ".",
                      .commands = {command},
                      .cost = "Those pairs copy through the host, which is slower.",
                      .undo = "Start programs without it."});
  plan.now.push_back({.aim = Aim::workaround,
                      .action = "Or give Docker and vLLM these arguments.",
                      .commands = {"docker run --gpus all --shm-size=1g" + docker + " IMAGE",
                                   "vllm serve MODEL --disable-custom-all-reduce"},
                      .cost = "They protect NCCL and vLLM only, and may give up good pairs too.",
                      .undo = "Leave them out."});
}

}  // namespace p2pdoctor::remedy
