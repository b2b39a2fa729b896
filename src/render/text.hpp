#pragma once

#include <string>

#include "model/report.hpp"
#include "render/terminal.hpp"

namespace p2pdoctor::render {

std::string as_text(const Report& report, bool colour);

std::string changes_as_text(const Report& report, bool colour);

// Sections that other outputs reuse.
void write_findings(Terminal& out, const Report& report);
void write_fix(Terminal& out, const std::string& lead, const Fix& fix);

}  // namespace p2pdoctor::render
