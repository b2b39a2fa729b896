#include "judge/history.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace p2pdoctor::judge {
namespace {

std::string key_of(const Result& result, const TestSpec& test) {
  return result.probe.name + (test.per_size ? " " + std::to_string(result.covered.bytes) : "");
}

bool unchanged(const Result& earlier, const Result& later) {
  return earlier.software() == later.software() &&
         !why_changed(*earlier.conditions, *later.conditions);
}

}  // namespace

History::History(const Record& record, const TestTable& table) : table_(table) {
  std::set<const Routes*> seen;
  for (const ResultRef& result : record.results) {
    for (const Part& part : result->subject.parts) learn(part);
    if (!result->covered.routes || !seen.insert(result->covered.routes.get()).second) continue;
    for (const Route& route : *result->covered.routes) learn(route.from), learn(route.to);
  }
  for (const ResultRef& result : record.results) {
    SubjectHistory& subject = subjects_[{result->subject.kind, numbers_of(result->subject.parts)}];
    if (result->probe.code == Why::forgotten) {
      forget(*result);
      subject.forgotten[result->probe.name] = result;
    }
    if (result->is_test()) enter_test(subject, result);
    if (result->probe.name.empty())
      (result->ends_passes() ? subject.ending : subject.hold) = result;
  }
}

void History::learn(const Part& part) {
  numbers_.try_emplace({part.kind, part.word()}, static_cast<int>(numbers_.size()));
  if (part.slot && !part.id.empty()) last_in_slot_[{part.kind, *part.slot}] = part.id;
}

int History::number_of(const Part& part) const {
  auto found = part.id.empty() ? numbers_.end() : numbers_.find({part.kind, part.id});
  if (found == numbers_.end() && part.slot) {
    const auto card = last_in_slot_.find({part.kind, *part.slot});
    if (card != last_in_slot_.end() && !part.id.empty()) return -1;
    found =
        numbers_.find({part.kind, card == last_in_slot_.end() ? part.slot->text() : card->second});
  }
  return found == numbers_.end() ? -1 : found->second;
}

Numbers History::numbers_of(const std::vector<Part>& parts) const {
  Numbers numbers(parts.size());
  std::ranges::transform(parts, numbers.begin(), [&](const Part& part) { return number_of(part); });
  return numbers;
}

const SubjectHistory& History::of(SubjectKind kind, const Numbers& parts) const {
  static const SubjectHistory nothing;
  const auto found = subjects_.find({kind, parts});
  return found == subjects_.end() ? nothing : found->second;
}

RouteSet History::route_set(const Result& result) const {
  RouteSet routes;
  for (const Route& route : routes_of(result, table_.find(result.probe.name)))
    routes.emplace(number_of(route.from), number_of(route.to), route.way);
  return routes;
}

bool History::repeats(const Result& later, const Fault& fault) const {
  const Result& earlier = *fault.result;
  return later.probe.name == earlier.probe.name &&
         key_of(later, *fault.test) == key_of(earlier, *fault.test) &&
         (fault.test->kind == SubjectKind::group ||
          numbers_of(later.subject.parts) == numbers_of(earlier.subject.parts));
}

// The one rule by which a fault ends.
std::string History::lack(const Result& later, const Fault& fault, const RouteSet& routes) const {
  constexpr double rounding = 0.999;  // of a time that was printed and typed again
  const Coverage& then = fault.result->covered;
  if (later.covered.bytes < then.bytes) return "at " + size_text(then.bytes);
  if (later.covered.seconds < rounding * then.seconds)
    return fmt::format("for {:.3g} s", then.seconds);
  for (const auto& [name, value] : later.covered.settings) {
    const std::string old = then.settings.contains(name) ? then.settings.at(name) : "";
    if (value != old)
      return old.empty() ? "without " + name : "with " + variables_text({{name, old}});
  }
  return std::ranges::includes(route_set(later), routes) ? "" : "on all the routes that ran then";
}

void History::add_pass(Fault& fault, const ResultRef& pass) const {
  if (!is_within_limits(*pass, *fault.result, fault.kind)) return;
  if (!fault.relapse.empty() && unchanged(*fault.result, *pass)) return;
  if (lack(*pass, fault, fault.routes).empty()) {
    fault.ended_by = pass;
    fault.cleared = true;
    return;
  }
  // Only those on other routes, or lacking something else, tell more than the latest.
  std::erase_if(fault.weaker, [&](const ResultRef& old) {
    return lack(*old, fault, {}) == lack(*pass, fault, {}) &&
           std::ranges::includes(route_set(*pass), route_set(*old));
  });
  fault.weaker.push_back(pass);
}

void History::add_fault(const SubjectHistory& subject, const ResultRef& result, FaultKind kind) {
  Fault fault{result, &table_.find(result->probe.name), kind, route_set(*result)};
  // It has come back if its subject was cleared of one like it, and then passed a test that covers
  // it, under the conditions that still hold. A requirement comes and goes with what is asked for.
  const auto pass = subject.passes.find(key_of(*result, *fault.test));
  const bool had_passed = kind != FaultKind::below_requirement && pass != subject.passes.end() &&
                          unchanged(*pass->second, *result) &&
                          lack(*pass->second, fault, fault.routes).empty();
  for (Fault& old : faults_) {
    const Result& earlier = *old.result;
    if (old.kind != kind) continue;
    if (had_passed && old.cleared && earlier.order < pass->second->order &&
        unchanged(*old.ended_by, *result) &&
        numbers_of(earlier.subject.parts) == numbers_of(result->subject.parts))
      fault.relapse = {old.result, old.ended_by, pass->second};
    // A run stores a fault when it sees it, and again when it has traced it.
    const bool same_blame = earlier.culprit == result->culprit ||
                            (earlier.culprit.empty() && earlier.time == result->time);
    // The journal knows too little of a test for its freeze to speak in place of a result.
    if (!old.is_open() || !same_blame || result->probe.code == Why::froze ||
        !repeats(*result, old) || !lack(*result, old, old.routes).empty())
      continue;
    old.ended_by = result;
    std::ranges::copy(old.comparisons, std::back_inserter(fault.comparisons));
    if (fault.relapse.empty() && unchanged(earlier, *result)) fault.relapse = old.relapse;
  }
  faults_.push_back(std::move(fault));
}

void History::enter_test(SubjectHistory& subject, const ResultRef& result) {
  const ProbeResult& probe = result->probe;
  const TestSpec& test = table_.find(probe.name);
  if (result->is_comparison()) {
    for (Fault& fault : faults_) {
      if (!fault.is_open() || !result->explains(*fault.result)) continue;
      std::erase_if(fault.comparisons, [&](const auto& old) {
        return old.first->probe.name == probe.name && old.first->subject == result->subject &&
               old.first->covered.settings == result->covered.settings;
      });
      fault.comparisons.emplace_back(result, fault.result);
    }
    return;
  }
  if (probe.result == Outcome::skipped) {
    subject.skips[key_of(*result, test)] = result;
    return;
  }
  const bool only_explains = test.need == Need::explains && probe.code != Why::froze;
  for (const FaultKind kind : only_explains ? std::vector<FaultKind>{} : faults_in(*result))
    add_fault(subject, result, kind);
  if (only_explains) subject.explanation = result;
  if (!only_explains && probe.failed()) subject.failure = result;
  if (!probe.passed()) return;
  for (Fault& fault : faults_) {
    if (fault.is_open() && repeats(*result, fault)) add_pass(fault, result);
  }
  if (!only_explains) subject.passes[key_of(*result, test)] = result;
}

// A fault goes with the parts that it was traced to. One among several goes only with them all.
void History::forget(const Result& named) {
  const Numbers parts = numbers_of(named.subject.parts);
  const auto within = [](const Numbers& some, const Numbers& all) {
    return std::ranges::all_of(some, [&](int part) { return has(all, part); });
  };
  std::erase_if(faults_, [&](const Fault& fault) {
    const Result& result = *fault.result;
    if (named.probe.name == all_requirements) return fault.kind == FaultKind::below_requirement;
    if (!named.probe.name.empty()) return result.probe.name == named.probe.name;
    const Numbers blamed = numbers_of(result.blamed().parts);
    return parts.empty() || (result.blamed().kind == SubjectKind::group ? within(blamed, parts)
                                                                        : within(parts, blamed));
  });
  for (auto& [key, subject] : subjects_) {
    if (!named.probe.name.empty()) subject.passes.erase(named.probe.name);
    if (!named.probe.name.empty() || !within(parts, key.second)) continue;
    subject = {.ending = subject.ending, .forgotten = std::move(subject.forgotten)};
  }
}

std::vector<const Fault*> History::remembered() const {
  std::vector<const Fault*> kept;
  std::map<Numbers, std::size_t> later;
  for (auto fault = faults_.rbegin(); fault != faults_.rend(); ++fault) {
    if (later[numbers_of(fault->result->subject.parts)]++ < faults_remembered || fault->is_open())
      kept.push_back(&*fault);
  }
  std::ranges::reverse(kept);
  return kept;
}

}  // namespace p2pdoctor::judge
