#pragma once

// The table of tests. The judge knows nothing else about any of them.

#include <map>

#include "model/results/record.hpp"

namespace p2pdoctor::judge {

// What a subject of the test's kind needs of it, to be ok.
enum class Need {
  if_asked,
  pass,
  attempt,   // a pass or a refusal, where its way is there
  either,    // passes of all the tests of one such way, and an attempt at each way that is offered
  fallback,  // a pass, in place of all the others, where the direct way is not offered
  explains,  // nothing: it only says where to lay the blame for another's failure
};

struct TestSpec {
  std::string name{};
  SubjectKind kind = SubjectKind::node;
  Way way = Way::host;
  Need need = Need::if_asked;
  // For a result that lists none. Without this, they lead from the first part to each other.
  Routes (*routes)(const Result&) = nullptr;
  double load_share = 0;                    // of `stress --for`, if that command repeats it
  bool per_size = false;                    // each size is a test of its own
  bool Conditions::*rests_on = nullptr;     // besides the boot, the driver and the ports
  const char* command = "p2pdoctor check";  // that repeats it
};

class TestTable {
 public:
  explicit TestTable(std::vector<TestSpec> tests);

  [[nodiscard]] const std::vector<TestSpec>& all() const { return tests_; }
  // A test that is not listed is judged as one that is never needed.
  [[nodiscard]] const TestSpec& find(const std::string& name) const;

 private:
  std::vector<TestSpec> tests_;
  std::map<std::string, std::size_t> places_;
};

const TestTable& test_table();

Routes routes_of(const Result& result, const TestSpec& test);

}  // namespace p2pdoctor::judge
