#pragma once

// A report as one line of base64, small enough for a forum post and proof against its reformatting.

#include <string>
#include <string_view>

#include "model/report.hpp"

namespace p2pdoctor {

constexpr std::string_view packed_prefix = "p2pdoctor-packed-1:";

// Without what explain works out again, and without digits that measure nothing.
Report for_packing(Report report);

std::string pack_report(const Report& report);
Report unpack_report(std::string_view line);  // throws InputError

}  // namespace p2pdoctor
