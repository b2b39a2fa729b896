#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace p2pdoctor {

// Times are stored as "2024-02-29T12:00:00Z", which sorts as text.
std::string utc_now();
std::string utc_of(std::int64_t seconds);

// Seconds since 1970.
double seconds_now();
std::int64_t microseconds_now();
std::optional<double> seconds_of(const std::string& time);

std::string duration_text(double seconds);  // "40 s", "12 min", "5 h", "3 days"

}  // namespace p2pdoctor
