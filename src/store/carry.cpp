#include <algorithm>
#include <set>

#include "model/merge.hpp"
#include "store/expiry.hpp"
#include "store/verdicts.hpp"

namespace p2pdoctor::store {
namespace {

// The same card, wherever it now sits. Without a UUID, as for a hidden GPU, the slot has to do.
Gpu* counterpart(Machine& now, const Gpu& stored) {
  for (Gpu& gpu : now.gpus) {
    if (gpu.uuid.known() && stored.uuid.known() ? *gpu.uuid == *stored.uuid
                                                : gpu.bus_id == stored.bus_id)
      return &gpu;
  }
  return nullptr;
}

// A result that was itself only carried over yields to one from a later test.
bool is_older(const std::string& ours, const std::string& stored, const Machine& now) {
  return !ours.empty() && ours != now.time && ours < stored;
}

// A refused pair counts as tested once its staged copy has run, and a slow one once it is fast.
bool superseded(const Pair& stored, const Pair& pair, const Machine& now) {
  if (is_older(pair.tested_at, stored.tested_at, now)) return false;
  if (stored.verdict == PairVerdict::slow && pair.verdict == PairVerdict::verified) {
    return std::ranges::any_of(now.measurements, [&](const Measurement& figure) {
      return figure.from == pair.from && figure.to == pair.to && figure.share.value_or(1) >= 0.25;
    });
  }
  return pair.verdict != PairVerdict::untested &&
         (pair.faulty() || std::ranges::any_of(pair.probes, &ProbeResult::passed));
}

void adopt_result(Pair& pair, const Pair& stored) {
  pair.verdict = stored.verdict;
  pair.reason = stored.reason;
  pair.probes = stored.probes;
  pair.control = stored.control;
  pair.tested_at = stored.tested_at;
}

void carry_gpus(Machine& now, const Machine& stored, bool everything, bool passes_hold) {
  for (const Gpu& old : stored.gpus) {
    Gpu* gpu = counterpart(now, old);
    // Without sysfs, a GPU that this job was not given cannot be told from one that is gone.
    if (!gpu && everything && now.pci.empty() && old.bus_id && !now.gpu_at(old.bus_id)) {
      gpu = &now.ensure_gpu(*old.bus_id);
      gpu->in_scope = false;
    }
    if (!gpu || (!gpu->in_scope && !everything)) continue;
    if (gpu->verdict != GpuVerdict::untested && !is_older(gpu->tested_at, old.tested_at, now))
      continue;
    if (everything && (passes_hold || !gpu->in_scope)) gpu->uuid.fill_from(old.uuid);
    if (everything && passes_hold && !gpu->in_scope && old.in_scope) {
      fill_gaps(*gpu, old);
      gpu->in_scope = true;
    }
    if (old.verdict != GpuVerdict::faulty && !(passes_hold && old.verdict == GpuVerdict::ok))
      continue;
    gpu->verdict = old.verdict;
    gpu->reason = old.reason;
    gpu->probes = old.probes;
    gpu->tested_at = old.tested_at.empty() ? stored.time : old.tested_at;
    if (passes_hold && !gpu->link_under_load.width.known())
      gpu->link_under_load = old.link_under_load;
  }
}

// Whether this check has left out something that it, or the stored one, could see.
bool is_partial(Machine& now, const Machine& stored) {
  const auto left_out = [&](const Gpu& old) {
    const Gpu* gpu = counterpart(now, old);
    return old.in_scope && (gpu ? !gpu->in_scope : now.pci.empty());
  };
  return now.passive || now.has_untested() || std::ranges::any_of(stored.gpus, left_out);
}

// Problems that belong to no pair: what was demanded, and what was logged.
void carry_complaints(Machine& now, const Machine& stored) {
  if (!now.required.gpus) now.required.gpus = stored.required.gpus;
  now.required.p2p |= stored.required.p2p;
  now.required.nvlink |= stored.required.nvlink;
  for (const Event& event : stored.events) {
    const auto same = [&](const Event& known) {
      return known.kind == event.kind && known.device == event.device && known.code == event.code;
    };
    // The others come from the driver, which every check asks again.
    const bool lasting =
        event.kind == EventKind::test_failed || event.evidence.source == kernel_log_source;
    if (lasting && now.events.size() < max_events && std::ranges::none_of(now.events, same))
      now.events.push_back(event);
  }
}

// What the carried passes rest on: their figures, and the ACS state that only root can read.
void carry_grounds(Machine& now, const Machine& stored) {
  for (PciDevice& device : now.pci) {
    if (const PciDevice* old = stored.device(device.bus_id))
      device.acs_control.fill_from(old->acs_control);
  }
  std::set<std::pair<std::optional<int>, std::optional<int>>> measured;
  for (const Measurement& figure : now.measurements) measured.insert({figure.from, figure.to});
  for (Measurement figure : stored.measurements) {
    const Gpu* from = figure.from ? counterpart(now, stored.gpu(*figure.from)) : nullptr;
    const Gpu* to = figure.to ? counterpart(now, stored.gpu(*figure.to)) : nullptr;
    if (!from || from->verdict != GpuVerdict::ok || (figure.to && !to)) continue;
    figure.from = from->index;
    if (to) figure.to = to->index;
    const Pair* pair = to ? now.pair(from->index, to->index) : nullptr;
    if (!measured.contains({figure.from, figure.to}) && (!to || (pair && !pair->broken())))
      now.measurements.push_back(figure);
  }
}

void carry(Machine& now, const Machine& stored, bool everything) {
  const bool passes_hold = everything && !why_expired(stored, now);
  const bool partial = passes_hold && is_partial(now, stored);
  carry_gpus(now, stored, everything, passes_hold);
  for (const Pair& old : stored.pairs) {
    const Gpu* from = counterpart(now, stored.gpu(old.from));
    const Gpu* to = counterpart(now, stored.gpu(old.to));
    if (!from || !to || from == to || !(old.faulty() || passes_hold)) continue;
    const Pair* present = now.pair(from->index, to->index);
    if (present ? superseded(old, *present, now) || old.verdict == PairVerdict::untested
                : !everything)
      continue;
    Pair& pair = now.ensure_pair(from->index, to->index);
    fill_gaps(pair, old);
    if (!old.faulty() && pair.claimed.value() != old.claimed.value()) continue;
    adopt_result(pair, old);
    if (!everything)
      now.note(
          "Faults from an earlier check stand for pairs that were not tested again (see "
          "tested_at).");
  }
  if (everything) form_pairs(now);
  if (!partial) return;
  carry_complaints(now, stored);
  carry_grounds(now, stored);
}

}  // namespace

void carry_faults(Machine& now, const Machine& stored) { carry(now, stored, false); }

void carry_everything(Machine& now, const Machine& stored) { carry(now, stored, true); }

}  // namespace p2pdoctor::store
