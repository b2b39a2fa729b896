#pragma once

#include <string>

#include "model/report/fleet_changes.hpp"

namespace p2pdoctor::render {

// Unless `all`, long sections and host lists are cut to fit one screen.
std::string fleet_as_text(const Fleet& fleet, bool all, bool colour);
std::string fleet_as_markdown(const Fleet& fleet, bool all);
std::string fleet_as_html(const Fleet& fleet);

std::string fleet_changes_as_text(const FleetChanges& changes, bool all, bool colour);
std::string fleet_changes_as_markdown(const FleetChanges& changes, bool all);
std::string fleet_changes_as_html(const FleetChanges& changes);

}  // namespace p2pdoctor::render
