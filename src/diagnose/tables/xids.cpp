#include "diagnose/tables/xids.hpp"

#include <algorithm>

namespace p2pdoctor::diagnose {
namespace {

// The codes' meanings are from these sources. The grouping is ours.
constexpr std::string_view nverror = "NVIDIA/open-gpu-kernel-modules 595.45.04, nverror.h";
constexpr std::string_view catalog = "NVIDIA, Xid Errors: the Xid catalog";
using G = XidGroup;

constexpr auto xids = std::to_array<Xid>({
    {13, G::application, "graphics engine exception", nverror},
    {31, G::application, "GPU memory page fault", nverror},
    {43, G::application, "channel reset after a fault", nverror},
    {45, G::application, "channel torn down", nverror},
    {32, G::pcie, "corrupted command stream", nverror},
    {167, G::pcie, "fatal PCIe timeout", nverror},
    {176, G::pcie, "too many correctable PCIe errors", nverror},
    {79, G::lost, "fallen off the bus", nverror},
    {74, G::nvlink, "NVLink error", nverror},
    {136, G::nvlink, "NVLink training failed", nverror},
    {137, G::application, "a peer access without the right to it", catalog},
    {144, G::nvlink, "NVLink error", nverror},
    {145, G::nvlink, "NVLink error", nverror},
    {146, G::nvlink, "NVLink error", nverror},
    {147, G::nvlink, "NVLink error", nverror},
    {148, G::nvlink, "NVLink error", nverror},
    {149, G::nvlink, "NVLink error", nverror},
    {150, G::nvlink, "NVLink error", nverror},
    {155, G::nvlink, "NVLink error", nverror},
    {48, G::memory, "double-bit ECC error", nverror},
    {64, G::memory, "retiring a page or remapping a row failed", nverror},
    {95, G::memory, "uncontained memory error", nverror},
    {140, G::memory, "unrecoverable ECC error", nverror},
    {171, G::memory, "uncorrectable DRAM error", nverror},
    {172, G::memory, "uncorrectable SRAM error", nverror},
    {63, G::memory_contained, "a page was retired or a row remapped", nverror},
    {94, G::memory_contained, "contained memory error", nverror},
    {62, G::firmware, "microcontroller halted", nverror},
    {109, G::firmware, "context switch timeout", catalog},
    {110, G::firmware, "security fault", catalog},
    {143, G::firmware, "the GPU failed to start", catalog},
    {154, G::firmware, "the driver asks for a reset or a reboot", catalog},
    {158, G::firmware, "fatal timeout", catalog},
    {119, G::firmware, "GSP firmware timeout", nverror},
    {120, G::firmware, "GSP firmware error", nverror},
});

}  // namespace

const Xid* find_xid(int code) {
  const auto* found = std::ranges::find(xids, code, &Xid::code);
  return found == xids.end() ? nullptr : found;
}

std::optional<XidGroup> group_of(const Event& event, const Machine& machine) {
  const Xid* xid = event.kind == EventKind::xid ? find_xid(event.code.value_or(0)) : nullptr;
  if (!xid) return std::nullopt;
  for (const Event& other : machine.events) {
    if (&other == &event || other.device != event.device) continue;
    if (event.echo && other.kind == EventKind::nvlink_nonfatal && other.code == event.code)
      return std::nullopt;
    // This one only says what to do about another.
    const Xid* reason = other.kind == EventKind::xid ? find_xid(other.code.value_or(0)) : nullptr;
    const bool is_grave =
        other.kind == EventKind::gpu_lost ||
        (reason && reason->group != G::application && reason->group != G::memory_contained);
    if (event.code == recovery_action && is_grave) return std::nullopt;
  }
  return xid->group;
}

std::vector<const Event*> xids_of(const Machine& machine, XidGroup group) {
  auto events = machine.events_of(EventKind::xid);
  std::erase_if(events, [&](const Event* event) { return group_of(*event, machine) != group; });
  return events;
}

std::vector<const Event*> unknown_xids(const Machine& machine) {
  auto events = machine.events_of(EventKind::xid);
  std::erase_if(events, [](const Event* event) { return find_xid(event->code.value_or(0)); });
  return events;
}

}  // namespace p2pdoctor::diagnose
