#include "base/hostlist.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"

namespace p2pdoctor {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::size_t most_digits = 18;
constexpr std::size_t longest_host = 255;

// A name around the number that counts its kind: "gpu" "07" ".dc2.example.org".
struct HostParts {
  std::string_view prefix;
  std::string_view digits;
  std::string_view suffix;

  explicit HostParts(std::string_view host) : prefix(host) {
    const bool is_address = host.find_first_not_of("0123456789.") == std::string_view::npos;
    const auto last = host.find_last_of(decimal_digits, is_address ? host.size() : host.find('.'));
    if (last == std::string_view::npos) return;
    const auto first = host.find_last_not_of(decimal_digits, last) + 1;
    if (last - first >= most_digits) return;
    prefix = host.substr(0, first);
    digits = host.substr(first, last + 1 - first);
    suffix = host.substr(last + 1);
  }

  [[nodiscard]] auto order() const { return std::tuple(prefix, suffix, digits.size(), digits); }
  [[nodiscard]] bool same_kind(const HostParts& other) const {
    return !digits.empty() && !other.digits.empty() && prefix == other.prefix &&
           suffix == other.suffix;
  }
};

std::string padded(std::int64_t number, std::size_t width) {
  return fmt::format("{:0{}}", number, width);
}

// The index after the last host of the unbroken range that starts at `first`.
std::size_t end_of_range(const std::vector<HostParts>& hosts, std::size_t first) {
  std::int64_t number = to_integer(hosts[first].digits).value_or(0);
  std::size_t end = first + 1;
  while (end < hosts.size() && hosts[end].same_kind(hosts[first]) &&
         hosts[end].digits == padded(++number, hosts[first].digits.size()))
    ++end;
  return end;
}

[[noreturn]] void refuse_hostlist(std::string_view item, const std::string& why) {
  throw InputError(
      fmt::format("'{:.60}' {}; write hosts as in node[001-040,043],login1", item, why));
}

void expect_few_hosts(std::size_t count) {
  if (count > max_hosts) throw InputError(fmt::format("a list of more than {} hosts", max_hosts));
}

std::vector<std::string> numbers_in(std::string_view ranges, std::string_view item) {
  std::vector<std::string> numbers;
  for (const auto range : split(ranges, ", ")) {
    const auto dash = range.find('-');
    const std::string_view low = range.substr(0, dash);
    const std::int64_t first = to_integer(low).value_or(-1);
    const std::int64_t last =
        dash == std::string_view::npos ? first : to_integer(range.substr(dash + 1)).value_or(-1);
    if (first < 0 || last < first || low.size() > most_digits)
      refuse_hostlist(item, fmt::format("has the bad range '{:.40}'", range));
    expect_few_hosts(numbers.size() + static_cast<std::size_t>(last - first) + 1);
    for (std::int64_t step = 0; step <= last - first; ++step)
      numbers.push_back(padded(first + step, low.size()));
  }
  if (numbers.empty()) refuse_hostlist(item, "has empty brackets");
  return numbers;
}

std::vector<std::string> hosts_in(std::string_view item) {
  std::vector<std::string> hosts{""};
  for (std::string_view rest = item; !rest.empty();) {
    const auto open = std::min(rest.find_first_of("[]"), rest.size());
    std::vector<std::string> endings{std::string(rest.substr(0, open))};
    if (open == 0) {
      const auto close = rest.find_first_of("[]", 1);
      if (rest.front() != '[' || close == std::string_view::npos || rest[close] != ']')
        refuse_hostlist(item, "has brackets that do not match");
      endings = numbers_in(rest.substr(1, close - 1), item);
      rest.remove_prefix(close + 1);
    }
    rest.remove_prefix(open);
    expect_few_hosts(hosts.size() * endings.size());
    if (hosts.back().size() + endings.back().size() > longest_host)
      refuse_hostlist(item, "is too long for a host's name");
    std::vector<std::string> longer;
    for (const std::string& host : hosts) {
      for (const std::string& ending : endings) longer.push_back(host + ending);
    }
    hosts = std::move(longer);
  }
  return hosts;
}

}  // namespace

std::vector<std::string> from_hostlist(std::string_view list) {
  std::vector<std::string> hosts;
  std::set<std::string> seen;
  std::size_t named = 0;
  while (!list.empty()) {
    std::size_t end = 0;
    for (bool in_brackets = false;
         end < list.size() && (in_brackets || !contains(", \t\r\n", list.substr(end, 1))); ++end)
      in_brackets = list[end] == '[' || (in_brackets && list[end] != ']');
    for (const std::string& host : hosts_in(list.substr(0, end))) {
      if (host.empty()) continue;
      expect_few_hosts(++named);
      if (seen.insert(host).second) hosts.push_back(host);
    }
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return hosts;
}

bool host_before(std::string_view a, std::string_view b) {
  return HostParts(a).order() < HostParts(b).order();
}

std::string to_hostlist(std::vector<std::string> hosts, std::size_t width) {
  std::ranges::sort(hosts, host_before);
  const std::vector<HostParts> parts(hosts.begin(), hosts.end());
  std::string list;
  std::size_t next = 0;
  while (next < parts.size() && list.size() < width) {
    const std::size_t first = next;
    std::string ranges;
    do {
      const std::size_t end = end_of_range(parts, next);
      ranges += fmt::format("{}{}", next > first ? "," : "", parts[next].digits);
      if (end > next + 1) ranges += fmt::format("-{}", parts[end - 1].digits);
      next = end;
    } while (next < parts.size() && parts[next].same_kind(parts[first]) &&
             list.size() + parts[first].prefix.size() + ranges.size() < width);
    if (first > 0) list += ',';
    list += next == first + 1
                ? hosts[first]
                : fmt::format("{}[{}]{}", parts[first].prefix, ranges, parts[first].suffix);
  }
  return next == parts.size() ? list : fmt::format("{} and {} more", list, parts.size() - next);
}

}  // namespace p2pdoctor
