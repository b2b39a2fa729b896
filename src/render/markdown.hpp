#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"

namespace p2pdoctor::render {

// For a forum or an issue. It ends with the report in packed form, which explain reads.
std::string as_markdown(const Report& report);

// The first row is the heading. Cells stay text.
std::string markdown_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace p2pdoctor::render
