// The judge on a kind of subject and on tests that the product does not have.

#include "judge/judge.hpp"

#include <gtest/gtest.h>

namespace p2pdoctor::judge {
namespace {

class MadeUpKind : public testing::Test {
 protected:
  static constexpr auto cable = static_cast<SubjectKind>(enum_names(SubjectKind{}).size());

  void add(const char* test, Outcome outcome, const Coverage& covered = {}) {
    record.results.push_back(std::make_shared<const Result>(
        Result{.subject = link,
               .probe = {test, outcome},
               .covered = covered,
               .order = record.next_order(),
               .conditions = std::make_shared<const Conditions>(options.now)}));
  }

  State state() {
    const Judge judge(record, inventory, options, table);
    State worst = judge.proof_of(link).gap ? State::unknown : State::ok;
    for (const SummaryRow& row : judge.rows())
      worst = row.suspended ? worst : std::max(worst, row.state);
    return worst;
  }

  const Subject link{cable, {{PartKind::host, "left"}, {PartKind::host, "right"}}};
  const TestTable table{
      {{"ping", cable, Way::host, Need::pass}, {"flood", cable, Way::net, Need::if_asked}}};
  bool has_network = true;
  Inventory inventory{
      {{.part = link.parts[0], .name = "left"}, {.part = link.parts[1], .name = "right"}},
      [this](const auto&, const auto&, Way way) { return way == Way::host || has_network; }};
  JudgeOptions options{.now = {.boot = "first"}};
  Record record;
};

TEST_F(MadeUpKind, OkIsEarnedAndExpires) {
  EXPECT_EQ(state(), State::unknown);
  add("flood", Outcome::pass);
  EXPECT_EQ(state(), State::unknown);
  add("ping", Outcome::pass);
  EXPECT_EQ(state(), State::ok);
  options.now.boot = "second";
  EXPECT_EQ(state(), State::unknown);
}

TEST_F(MadeUpKind, OnlyAsStrongAPassOfTheSameTestClears) {
  add("flood", Outcome::corrupt, {100, 10});
  add("ping", Outcome::pass, {100, 10});
  for (const Coverage& weaker :
       {Coverage{99, 10}, Coverage{100, 9}, Coverage{100, 10, {{"MTU", "1500"}}}}) {
    add("flood", Outcome::pass, weaker);
    EXPECT_EQ(state(), State::corrupt);
  }
  add("flood", Outcome::pass, {100, 10});
  EXPECT_EQ(state(), State::ok);
}

TEST_F(MadeUpKind, AFaultGoesAndComesWithItsRoute) {
  add("ping", Outcome::pass);
  add("flood", Outcome::hang);
  has_network = false;
  EXPECT_EQ(state(), State::ok);
  has_network = true;
  EXPECT_EQ(state(), State::hang);
  EXPECT_EQ(Judge(record, inventory, options, table).rows().at(0).label(), "left with right");
}

TEST_F(MadeUpKind, ALostPartAndATestAskedForInVainAreNotOk) {
  add("ping", Outcome::pass);
  options.asked = {"flood"};
  EXPECT_EQ(state(), State::unknown);
  add("flood", Outcome::pass);
  EXPECT_EQ(state(), State::ok);
  inventory.items[1].lost = true;
  EXPECT_EQ(state(), State::problem);
}

}  // namespace
}  // namespace p2pdoctor::judge
