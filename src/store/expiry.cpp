#include "store/expiry.hpp"

#include <algorithm>

#include "model/merge.hpp"
#include "model/time.hpp"

namespace p2pdoctor::store {
namespace {

template <class T>
bool differ(const Fact<T>& a, const Fact<T>& b) {
  return a.known() && b.known() && *a != *b;
}

bool too_old(const std::string& time, double max_age) {
  constexpr double clock_drift = 300;  // further ahead than this, a time tells nothing
  const double age = seconds_now() - seconds_of(time).value_or(0);
  return age > max_age || age < -clock_drift;
}

// Takes back the passes whose time `expired` picks. Returns whether there were any.
bool withdraw_passes(Machine& machine, const auto& expired, const std::string& reason) {
  bool any = false;
  const auto withdraw = [&](auto& subject, int from, std::optional<int> to) {
    if (!expired(subject.tested_at.empty() ? machine.time : subject.tested_at)) return;
    any = true;
    subject.verdict = decltype(subject.verdict)::untested;
    subject.reason = reason;
    subject.probes.clear();
    std::erase_if(machine.measurements, [&](const Measurement& figure) {
      return figure.from == from && figure.to == to;
    });
  };
  for (Gpu& gpu : machine.gpus) {
    if (gpu.verdict == GpuVerdict::ok) withdraw(gpu, gpu.index, std::nullopt);
  }
  for (Pair& pair : machine.pairs) {
    if (pair.verdict != PairVerdict::untested && !pair.faulty()) withdraw(pair, pair.from, pair.to);
  }
  return any;
}

// What was concluded from the logs and settings of a machine that has changed since.
void drop_conclusions(Report& report) {
  const bool faults = report.machine.has_faults();
  std::erase_if(report.findings, [&](const Finding& finding) {
    return !faults || finding.severity != Severity::error;
  });
  std::erase_if(report.machine.events, [&](const Event& event) {
    return !faults || event.kind == EventKind::test_failed;
  });
  report.shortfalls.clear();
  if (faults) return;
  report.symptoms.clear();
  report.machine.observed.clear();
  report.remarks.clear();
  report.next.clear();
  report.verdict = Verdict::unknown;
}

std::string visible_devices(const Machine& machine) {
  const Setting* setting = find_setting(machine.system.environment, "CUDA_VISIBLE_DEVICES");
  return setting ? "=" + setting->value : "";
}

// Whether a GPU that the checks left out is one that the asker could use.
bool concerns_asker(const Gpu& gpu, const Machine& stored, const Machine& now) {
  if (gpu.cuda_ordinal.known()) return true;  // left out by --gpus
  const PciDevice* device = now.device(gpu.bus_id);
  if (device && device->driver != "nvidia") return false;
  if (stored.system.container.is(true) && !now.system.container.is(true)) return true;
  return !visible_devices(stored).empty() && visible_devices(stored) != visible_devices(now);
}

void show_gaps(Machine& machine, const Machine& now) {
  const std::string reason = "no check has covered all GPUs";
  for (Gpu& gpu : machine.gpus) {
    if (gpu.in_scope || !concerns_asker(gpu, machine, now)) continue;
    gpu.in_scope = true;
    if (gpu.verdict == GpuVerdict::untested) gpu.reason = reason;
  }
  form_pairs(machine);
  for (Pair& pair : machine.pairs) {
    if (pair.verdict == PairVerdict::untested && pair.reason.empty()) pair.reason = reason;
  }
}

}  // namespace

std::optional<std::string> why_expired(const Machine& stored, const Machine& now) {
  if (!now.system.boot_id.known() || stored.system.boot_id.value() != now.system.boot_id.value())
    return "the machine has restarted";
  if (differ(stored.driver.version, now.driver.version)) return "the driver has changed";
  for (const PciDevice& device : stored.pci) {
    const PciDevice* current = now.device(device.bus_id);
    if (!current && device.is_gpu() && !now.pci.empty())
      return "the GPU at " + device.bus_id.text() + " is gone";
    if (!current) continue;
    if (differ(device.acs_control, current->acs_control))
      return "ACS has changed on " + device.bus_id.text();
    if (differ(device.iommu_type, current->iommu_type))
      return "the IOMMU mode has changed for " + device.bus_id.text();
  }
  return std::nullopt;
}

// The rules are not run again: with its passes gone, an old Xid would make a sound machine a
// problem.
void expire(Report& stored, const Machine& now, std::optional<double> max_age) {
  Machine& machine = stored.machine;
  const auto aged = [&](const std::string& time) { return max_age && too_old(time, *max_age); };
  const std::string past_age = "expired: older than " + duration_text(max_age.value_or(0));
  if (const auto why = why_expired(machine, now)) {
    stored.stale = "expired: " + *why;
    withdraw_passes(
        machine, [](const std::string&) { return true; }, stored.stale);
    drop_conclusions(stored);
  } else if (withdraw_passes(machine, aged, past_age)) {
    stored.stale = past_age;
  }
  show_gaps(machine, now);
  if (stored.verdict == Verdict::ok && machine.has_untested()) stored.verdict = Verdict::unknown;
}

}  // namespace p2pdoctor::store
