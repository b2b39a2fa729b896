#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "base/hostlist.hpp"
#include "fleet/splitter.hpp"

namespace p2pdoctor {
namespace {

TEST(Hostlist, IsWrittenAsSlurmWritesIt) {
  EXPECT_EQ(to_hostlist({"n10", "login", "n9", "n11", "n13"}), "login,n[9-11,13]");
  EXPECT_EQ(to_hostlist({"n099", "n100", "n1"}), "n[1,099-100]");
  EXPECT_EQ(to_hostlist({"g1.dc2.org", "g2.dc2.org", "10.0.0.1", "10.0.0.2"}),
            "10.0.0.[1-2],g[1-2].dc2.org");
  EXPECT_EQ(to_hostlist({"n1", "n3", "n5", "n7"}, 4), "n[1,3] and 2 more");
}

TEST(Hostlist, IsReadInAllItsForms) {
  using Names = std::vector<std::string>;
  EXPECT_EQ(from_hostlist("r[1-2]n[09-10]"), (Names{"r1n09", "r1n10", "r2n09", "r2n10"}));
  EXPECT_EQ(from_hostlist("a, b\r\nn[1, 3]-ib,a"), (Names{"a", "b", "n1-ib", "n3-ib"}));
}

RC_GTEST_PROP(Hostlist, SurvivesARoundTrip, ()) {
  const auto name = rc::gen::nonEmpty(rc::gen::resize(
      6, rc::gen::container<std::string>(rc::gen::elementOf(std::string("n.0129")))));
  const auto hosts = *rc::gen::container<std::vector<std::string>>(name);
  const std::set<std::string> distinct(hosts.begin(), hosts.end());
  const auto again = from_hostlist(to_hostlist({distinct.begin(), distinct.end()}));
  RC_ASSERT(std::set<std::string>(again.begin(), again.end()) == distinct);
}

RC_GTEST_PROP(Splitter, AReportCutAnywhereCostsNoOther, (bool indented, bool newline_after_cut)) {
  Report report;
  report.machine.ensure_gpu({0, 1, 0, 0})
      .name.set(R"(a "{" b: \)", {"file", 1, "NVRM: {\"schema\""});
  const std::string whole =
      report_to_json(report, indented ? JsonStyle::indented : JsonStyle::one_line);
  const auto cut = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(20, whole.size() - 1));

  std::vector<bool> intact;
  const fleet::Document line_by_line{.line = 1};
  fleet::Splitter splitter(
      [&](const fleet::Document& found) {
        intact.push_back(found.damage.empty() &&
                         report_to_json(report_from_json(found.text)) == report_to_json(report));
      },
      &line_by_line);
  splitter.add(whole + whole.substr(0, cut) + (newline_after_cut ? "\n" : "") + whole);
  splitter.finish();
  RC_ASSERT(intact == (std::vector{true, false, true}));
}

}  // namespace
}  // namespace p2pdoctor
