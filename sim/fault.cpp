#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "description.hpp"

namespace sim {
namespace {

// In the order of FaultKind, and then those that are one of these under load.
constexpr std::array fault_kinds{"zeros",   "mirror",  "alias",      "stale",   "bitflip",
                                 "reorder", "hang",    "freeze",     "crash",   "slow",
                                 "refuse",  "replays", "protection", "crowded", "collapse"};
constexpr std::array pair_probes{"copy-read",  "copy-write",  "kernel-read", "kernel-write",
                                 "signal",     "atomic",      "ipc",         "vmm",
                                 "managed",    "staged-copy", "multicast",   "nccl-p2p",
                                 "nccl-cumem", "nccl-shm",    "nccl-net",    "load"};
constexpr std::array nic_probes{"dma-buf", "peermem", "load"};

// These give what is wrong with the fault, if anything.

std::string objection_to_probe(const Fault& fault, const auto& probes) {
  if (fault.probe.empty() || std::ranges::count(probes, fault.probe) > 0) return "";
  return fmt::format("here PROBE is one of {}", fmt::join(probes, ", "));
}

std::string objection_for_pair(const Fault& fault, int gpus) {
  if (fault.from == fault.to || std::min(fault.from, fault.to) < 0 ||
      std::max(fault.from, fault.to) >= gpus)
    return fmt::format("it needs two different GPUs from 0 to {}", gpus - 1);
  if (fault.kind == FaultKind::protection)
    return "protection is for a NIC, as in protection:nic0-0";
  if (fault.kind == FaultKind::refuse && fault.probe != "multicast" &&
      !fault.probe.starts_with("nccl"))
    return "refuse is for multicast and NCCL";
  return objection_to_probe(fault, pair_probes);
}

std::string objection_for_nic(const Fault& fault, int nics, int gpus) {
  if (nics == 0) return "this machine has no simulated NICs";
  if (std::min(fault.from, fault.to) < 0 || fault.from >= nics || fault.to >= gpus)
    return fmt::format("it needs a NIC from 0 to {} and a GPU from 0 to {}", nics - 1, gpus - 1);
  if (fault.kind == FaultKind::refuse || fault.kind == FaultKind::replays)
    return "refuse and replays are for pairs of GPUs; a NIC that refuses is protection";
  return objection_to_probe(fault, nic_probes);
}

}  // namespace

Fault parse_fault(const std::string& text, const Description& description) {
  Fault fault;
  std::istringstream words(text);
  std::string kind;
  char dash = 0;
  std::getline(words, kind, ':');
  const bool by_nic = text.starts_with(kind + ":nic");
  if (by_nic) words.ignore(3);
  const bool numbered = words >> fault.from >> dash >> fault.to && dash == '-';
  const bool ended = words.eof() || (words.get() == ':' && words >> fault.probe);
  const auto* named = std::ranges::find(fault_kinds, kind);
  if (!numbered || !ended || named == fault_kinds.end()) {
    throw std::runtime_error(fmt::format(
        "bad fault '{}': write KIND:FROM-TO[:PROBE] or KIND:nicK-GPU[:PROBE], with KIND one of {}",
        text, fmt::join(fault_kinds, ", ")));
  }
  fault.kind = kind == "crowded"    ? FaultKind::bitflip
               : kind == "collapse" ? FaultKind::slow
                                    : static_cast<FaultKind>(named - fault_kinds.begin());
  const auto gpus = static_cast<int>(description.gpus.size());
  const auto nics = static_cast<int>(description.nics.size());
  const std::string objection =
      by_nic ? objection_for_nic(fault, nics, gpus) : objection_for_pair(fault, gpus);
  if (!objection.empty())
    throw std::runtime_error(fmt::format("bad fault '{}': {}", text, objection));
  if (by_nic) fault.from = nic_source(fault.from);
  fault.under_load = kind == "crowded" || kind == "collapse" || fault.probe == "load";
  if (fault.probe == "load") fault.probe.clear();
  return fault;
}

}  // namespace sim
