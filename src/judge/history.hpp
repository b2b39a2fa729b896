#pragma once

// A record sorted by subject, with each fault followed to its end. It knows no machine.

#include <set>

#include "judge/limits.hpp"
#include "judge/tests.hpp"

namespace p2pdoctor::judge {

constexpr std::size_t faults_remembered = 20;  // for each subject, besides the open ones

constexpr const char* all_requirements = "requirements";  // as `forget` names them

using Numbers = std::vector<int>;  // of parts, as a History gives them
using RouteSet = std::set<std::tuple<int, int, Way>>;

struct Fault {
  ResultRef result{};
  const TestSpec* test = nullptr;
  FaultKind kind = FaultKind::broken;
  RouteSet routes{};
  ResultRef ended_by{};  // the pass that cleared it, or the fault that took its place
  bool cleared = false;
  std::vector<ResultRef> weaker{};   // later passes that covered too little
  std::vector<ResultRef> relapse{};  // what shows it to be intermittent
  // Each beside the failure that it followed, which may be one that this fault repeats.
  std::vector<std::pair<ResultRef, ResultRef>> comparisons{};

  [[nodiscard]] bool is_open() const { return !ended_by; }
};

struct SubjectHistory {
  // The latest of each test.
  std::map<std::string, ResultRef> passes{};
  std::map<std::string, ResultRef> skips{};
  ResultRef explanation{};
  ResultRef hold{};     // why it was last left untested
  ResultRef ending{};   // the last that ended its passes, with no test failing
  ResultRef failure{};  // the last of any test
  std::map<std::string, ResultRef> forgotten{};  // the last `forget` of each test, and of all ("")
};

class History {
 public:
  History(const Record& record, const TestTable& table);

  // -1 for one that the record does not name. Without an id, it is the last card seen in its slot.
  [[nodiscard]] int number_of(const Part& part) const;
  [[nodiscard]] Numbers numbers_of(const std::vector<Part>& parts) const;
  [[nodiscard]] const std::vector<Fault>& faults() const { return faults_; }  // oldest first
  [[nodiscard]] const auto& subjects() const { return subjects_; }
  [[nodiscard]] const SubjectHistory& of(SubjectKind kind, const Numbers& parts) const;

  // What a later result of the same test lacks to cover the fault on these routes, or nothing.
  [[nodiscard]] std::string lack(const Result& later, const Fault& fault,
                                 const RouteSet& routes) const;
  // Each subject's open faults and its last few others, oldest first.
  [[nodiscard]] std::vector<const Fault*> remembered() const;

 private:
  void learn(const Part& part);
  [[nodiscard]] RouteSet route_set(const Result& result) const;
  [[nodiscard]] bool repeats(const Result& later, const Fault& fault) const;
  void enter_test(SubjectHistory& subject, const ResultRef& result);
  void add_fault(const SubjectHistory& subject, const ResultRef& result, FaultKind kind);
  void add_pass(Fault& fault, const ResultRef& pass) const;
  void forget(const Result& named);

  const TestTable& table_;
  std::map<std::pair<PartKind, std::string>, int> numbers_;
  std::map<std::pair<PartKind, BusId>, std::string> last_in_slot_;
  std::map<std::pair<SubjectKind, Numbers>, SubjectHistory> subjects_;
  std::vector<Fault> faults_;
};

// The part of a record that the judge still needs, in this boot and in later ones.
Record worth_keeping(const Record& record, const std::string& boot);

}  // namespace p2pdoctor::judge
