#include <algorithm>
#include <set>

#include "hosts/inquiry.hpp"

namespace p2pdoctor::hosts {

Meetings::Meetings(std::vector<std::string> leaves)
    : leaves_(std::move(leaves)), tallies_(leaves_.size()), cleared_(leaves_.size()) {}

void Meetings::record(Meeting meeting, Outcome outcome) {
  for (const auto& [one, other] : {meeting, Meeting{meeting.second, meeting.first}}) {
    auto& tallies = tallies_.at(static_cast<std::size_t>(one));
    Tally& tally = tallies[other];
    if (outcome == Outcome::skipped) continue;
    ++(outcome == Outcome::pass ? tally.passes : tally.failures);
    tally.corrupt |= outcome == Outcome::corrupt;
    cleared_[static_cast<std::size_t>(one)] =
        tally.passed() ||
        std::ranges::any_of(tallies, [](const auto& each) { return each.second.passed(); });
  }
}

void Meetings::drop_passes(Meeting meeting) {
  for (const auto& [one, other] : {meeting, Meeting{meeting.second, meeting.first}}) {
    auto& tallies = tallies_.at(static_cast<std::size_t>(one));
    tallies[other].passes = 0;
    cleared_[static_cast<std::size_t>(one)] =
        std::ranges::any_of(tallies, [](const auto& each) { return each.second.passed(); });
  }
}

void Meetings::drop_failures_of(int member) {
  for (auto& [other, tally] : tallies_.at(static_cast<std::size_t>(member))) {
    if (!tally.corrupt) tally.failures = 0;
    tallies_.at(static_cast<std::size_t>(other))[member] = tally;
  }
}

const std::string& Meetings::leaf(int member) const {
  return leaves_.at(static_cast<std::size_t>(member));
}

bool Meetings::share_leaf(int a, int b) const { return !leaf(a).empty() && leaf(a) == leaf(b); }

const std::map<int, Meetings::Tally>& Meetings::of(int member) const {
  return tallies_.at(static_cast<std::size_t>(member));
}

bool Meetings::is_cleared(int member) const { return cleared_[static_cast<std::size_t>(member)]; }

bool Meetings::saw_corruption(int member) const {
  return std::ranges::any_of(of(member), [](const auto& each) { return each.second.corrupt; });
}

std::vector<std::vector<int>> Meetings::groups() const {
  std::vector<std::pair<std::size_t, std::vector<int>>> found;  // with the count of their leaves
  std::vector<bool> seen(leaves_.size());
  const auto is_new = [&](int member) {
    if (seen[static_cast<std::size_t>(member)]) return false;
    seen[static_cast<std::size_t>(member)] = true;
    return true;
  };
  for (int first = 0; first < size(); ++first) {
    if (!is_cleared(first) || !is_new(first)) continue;
    std::vector group{first};
    std::set<std::string_view> leaves;
    for (std::size_t i = 0; i < group.size(); ++i) {
      leaves.insert(leaf(group[i]));
      for (const auto& [other, tally] : of(group[i])) {
        if (tally.passed() && is_new(other)) group.push_back(other);
      }
    }
    std::ranges::sort(group);
    found.emplace_back(leaves.size(), std::move(group));
  }
  std::ranges::stable_sort(found, std::greater{}, [](const auto& each) {
    return std::pair(each.first, each.second.size());
  });
  std::vector<std::vector<int>> groups;
  groups.reserve(found.size());
  for (auto& [leaves, group] : found) groups.push_back(std::move(group));
  return groups;
}

bool Meetings::is_sound(const std::vector<int>& among) const {
  int met = 0;
  int failed = 0;
  for (const int member : among) {
    for (const auto& [other, tally] : of(member)) {
      if (other < member || tally.corrupt || !std::ranges::binary_search(among, other)) continue;
      met += tally.passed() || tally.failed() ? 1 : 0;
      failed += tally.failed() ? 1 : 0;
    }
  }
  return failed <= 1 || failed * 20 <= met;
}

}  // namespace p2pdoctor::hosts
