#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_fabric_manager_log(Cursor& cursor, Notes& notes) {
  // The service fails harmlessly, with NOTHING_TO_DO, on machines that have no NVSwitch.
  if (contains(cursor.text(), "NOTHING_TO_DO")) {
    std::erase_if(notes.facts().events,
                  [](const Event& event) { return event.kind == EventKind::fabric_failed; });
    notes.at.no_nvswitch = true;
  }
  if (!notes.at.no_nvswitch) notes.event(EventKind::fabric_failed, cursor.line());
  // With nothing else to show an NVSwitch, it is still no sign of health.
  if (contains(cursor.text(), "interface version"))
    notes.job.sign(MatchKind::inconclusive, cursor.line());
  return true;
}

}  // namespace

Format fabric_manager_log() {
  return {
      "Fabric Manager log",
      R"(fabric manager NVIDIA GPU driver interface version|Failed to start .*NVIDIA fabric manager|nvidia-fabricmanager.service: Failed|NV_WARN_NOTHING_TO_DO)",
      read_fabric_manager_log};
}

}  // namespace p2pdoctor::parse
