#include "model/report/json.hpp"

#include <cmath>

#include "base/text.hpp"

namespace p2pdoctor {
namespace {

std::optional<Why> code_in(std::string_view reason) {
  static constexpr auto openings = std::to_array<std::pair<std::string_view, Why>>({
      {"risky: ", Why::risky},
      {"busy: ", Why::busy},
      {"marked: ", Why::marked},
      {"--passive", Why::passive},
      {"the check was interrupted", Why::interrupted},
      {"the deadline passed", Why::deadline},
      {"probing stopped", Why::stopped},
      {"an earlier probe of this pair", Why::after_failure},
      {"a link that loses data", Why::after_failure},
      {"GPU ", Why::gpu_failed},
      {"in an earlier check, the machine froze", Why::froze},
      {"left out by --gpus", Why::left_out},
      {"hidden by ", Why::hidden},
      {"not given to this container", Why::hidden},
      {"bound to the driver", Why::other_driver},
      {"not visible to CUDA", Why::invisible},
      {"CUDA is not usable", Why::no_cuda},
  });
  for (const auto& [opening, code] : openings) {
    if (reason.starts_with(opening)) return code;
  }
  return std::nullopt;
}

void add_codes(std::vector<ProbeResult>& probes) {
  constexpr std::string_view before_number = "error ";
  for (ProbeResult& probe : probes) {
    if (probe.code || probe.reason.empty()) continue;
    probe.code = code_in(probe.reason);
    const auto at = probe.reason.find(before_number);
    if (probe.result != Outcome::error || at == std::string::npos) continue;
    const auto number = leading_number(probe.reason.substr(at + before_number.size(), 6));
    if (number && std::abs(*number) < 1e6) probe.error = static_cast<int>(*number);
  }
}

}  // namespace

void add_missing_codes(Machine& machine) {
  for (Gpu& gpu : machine.gpus) {
    add_codes(gpu.probes);
    if (gpu.code || gpu.verdict != GpuVerdict::untested) continue;
    gpu.code = code_in(gpu.reason);
    if (gpu.code >= Why::left_out) gpu.out_of_reach = gpu.code;
  }
  for (Pair& pair : machine.pairs) {
    add_codes(pair.probes);
    if (!pair.code && pair.verdict == PairVerdict::untested) pair.code = code_in(pair.reason);
  }
  for (Event& event : machine.events) {
    const std::string& line = event.evidence.text;
    event.from_module |=
        (event.kind == EventKind::iommu_fault && contains(line, "from GPU")) ||
        (event.kind == EventKind::version_mismatch && contains(line, "API mismatch"));
  }
}

}  // namespace p2pdoctor
