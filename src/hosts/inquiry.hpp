// Who meets whom on one rail, and who is to blame. It knows members only by their numbers, and
// reads no clock or network.
#pragma once

#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "model/network/network.hpp"

namespace p2pdoctor::hosts {

using Meeting = std::pair<int, int>;  // the lower first
inline Meeting meeting_of(int a, int b) { return std::minmax(a, b); }

struct Suspicion {
  Scope scope = Scope::nic;
  std::vector<int> members{};
  std::vector<Meeting> failures{};  // that show it
};

struct Conclusion {
  std::vector<Suspicion> suspicions{};
  std::vector<bool> cleared{};
  std::vector<Meeting> flaky{};  // failed once, and then passed
};

// What the meetings have shown so far.
class Meetings {
 public:
  struct Tally {
    int passes = 0;
    int failures = 0;
    bool corrupt = false;
    [[nodiscard]] bool passed() const { return passes > 0 && !corrupt; }
    [[nodiscard]] bool failed() const { return corrupt || (failures > 0 && passes == 0); }
  };

  // Members of one leaf stand together. A leaf that is not known is empty.
  explicit Meetings(std::vector<std::string> leaves);
  void record(Meeting meeting, Outcome outcome);  // a skip only keeps the two from meeting again
  void drop_failures_of(int member);
  void drop_passes(Meeting meeting);

  [[nodiscard]] int size() const { return static_cast<int>(leaves_.size()); }
  [[nodiscard]] const std::string& leaf(int member) const;
  [[nodiscard]] bool share_leaf(int a, int b) const;
  [[nodiscard]] const std::map<int, Tally>& of(int member) const;
  [[nodiscard]] bool is_cleared(int member) const;
  [[nodiscard]] bool saw_corruption(int member) const;
  // Of cleared members, joined by passes. The one that spans most leaves, and then the largest,
  // comes first.
  [[nodiscard]] std::vector<std::vector<int>> groups() const;
  // Few meetings of cleared members have failed, so a failure with one says much.
  [[nodiscard]] bool is_sound(const std::vector<int>& among) const;

 private:
  std::vector<std::string> leaves_;
  std::vector<std::map<int, Tally>> tallies_;
  std::vector<bool> cleared_;
};

class Inquiry {
 public:
  struct Settings {
    int witnesses = 8;
    bool all_pairs = false;
    unsigned seed = 0;
    bool joins_groups = true;
  };

  Inquiry(std::vector<std::string> leaves, Settings settings);
  std::vector<Meeting> next_round();  // empty at the end
  void record(Meeting meeting, Outcome outcome) { meetings_.record(meeting, outcome); }
  void drop_passes(Meeting meeting) { meetings_.drop_passes(meeting); }
  // It meets nobody again. If its host is lost, its failures say nothing about the network.
  void withdraw(int member, bool is_lost);
  [[nodiscard]] bool is_present(int member) const;
  [[nodiscard]] const Meetings& meetings() const { return meetings_; }

 private:
  [[nodiscard]] std::vector<int> present(std::vector<int> members) const;
  bool arrange(int a, int b);
  void pair_neighbours(const std::vector<int>& members);
  void pair_all(const std::vector<int>& members);
  void join_groups(const std::vector<std::vector<int>>& groups);
  void find_witnesses(int suspect, const std::vector<int>& cleared, const std::vector<int>& all,
                      int wanted);
  void arrange_some(int member, const std::vector<int>& candidates, int& wanted);

  Meetings meetings_;
  Settings settings_;
  std::mt19937 random_;
  std::vector<bool> withdrawn_;
  int round_ = 0;
  std::vector<Meeting> planned_;
};

// A group that reaches no other is tried with this many before it counts as cut off.
constexpr int tries_for_a_group = 24;

Conclusion conclude(const Meetings& meetings);

}  // namespace p2pdoctor::hosts
