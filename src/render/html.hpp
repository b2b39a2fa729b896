#pragma once

#include <string>
#include <string_view>

#include "model/report.hpp"

namespace p2pdoctor::render {

// One page that needs nothing else, and has no scripts.
std::string as_html(const Report& report);

// The machine as SVG. Each PCIe link has a class "gN" for every GPU below it, so a pair's path is
// the links that have one of its two classes and not the other. NVLinks have "nN" for their ends.
std::string machine_as_svg(const Report& report);

// Everything up to and with the heading.
std::string begin_page(Verdict verdict, const std::string& heading, const std::string& more_style);

std::string escape_html(std::string_view text);

}  // namespace p2pdoctor::render
