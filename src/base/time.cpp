#include "base/time.hpp"

#include <fmt/format.h>

#include <array>
#include <chrono>
#include <ctime>

namespace p2pdoctor {
namespace {

constexpr const char* time_format = "%Y-%m-%dT%H:%M:%SZ";
constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;

}  // namespace

std::string utc_now() { return utc_of(std::time(nullptr)); }

std::string utc_of(std::int64_t seconds) {
  const std::time_t now = seconds;
  std::tm parts{};
  ::gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), time_format, &parts)};
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::int64_t microseconds_now() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

std::optional<double> seconds_of(const std::string& time) {
  std::tm parts{};
  const char* rest = ::strptime(time.c_str(), time_format, &parts);
  if (!rest || *rest != '\0') return std::nullopt;
  return static_cast<double>(::timegm(&parts));
}

std::string duration_text(double seconds) {
  if (seconds < 2 * minute) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * hour) return fmt::format("{:.0f} min", seconds / minute);
  if (seconds < 2 * day) return fmt::format("{:.0f} h", seconds / hour);
  return fmt::format("{:.0f} days", seconds / day);
}

}  // namespace p2pdoctor
