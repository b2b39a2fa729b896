#include "engine/check/result_writer.hpp"

#include "base/error.hpp"
#include "judge/report.hpp"

namespace p2pdoctor::engine {
namespace {

bool is_bad_news(const Result& result) {
  return result.ends_passes() || !judge::faults_in(result).empty();
}

}  // namespace

ResultWriter::ResultWriter(StoredState& state, store::Store* store, Conditions conditions,
                           std::string time, std::function<void(const std::string&)> warn)
    : state_(state),
      store_(store),
      conditions_(std::make_shared<const Conditions>(std::move(conditions))),
      time_(std::move(time)),
      warn_(std::move(warn)) {}

void ResultWriter::add(Result result) {
  result.order = state_.record.next_order();
  result.time = time_;
  result.conditions = conditions_;
  const ResultRef shared = std::make_shared<const Result>(std::move(result));
  state_.record.results.push_back(shared);
  found_fault_ |= shared->is_test() && is_bad_news(*shared);
  append({.results = {shared}}, is_bad_news(*shared));
}

void ResultWriter::add(const Event& fatal) {
  found_fault_ = true;
  state_.add_fatal_event(fatal, conditions_->boot);
  append({.fatal_events = {state_.record.fatal_events.back()}}, true);
}

void ResultWriter::append(const Record& news, bool bad) {
  try {
    if (store_) store_->append(news, bad);
  } catch (const InputError& error) {
    if (bad) give_up(error.what(), true);
  }
}

bool ResultWriter::fold(Report facts) {
  if (!store_) return false;
  facts.machine.passive = false;  // what is stored is asked for proof
  const Record kept = judge::worth_keeping(state_.record, conditions_->boot);
  const store::Snapshot snapshot{judge::report_on(kept, std::move(facts), {.now = *conditions_}),
                                 *conditions_, kept.next_order()};
  try {
    store_->save(snapshot, kept);
    return true;
  } catch (const InputError& error) {
    give_up(error.what(), snapshot.report.verdict() == Verdict::problem);
    return false;
  }
}

void ResultWriter::give_up(const std::string& why, bool bad) {
  const char* consequence = "";
  if (bad) {
    consequence = store_->withdraw_passes()
                      ? " The stored passes were withdrawn, so p2pdoctor status will not say ok."
                      : " Nothing can be written there, so p2pdoctor status is now out of date, "
                        "and may still say ok.";
  }
  warn_("The verdict was not stored: " + why + "." + consequence);
}

}  // namespace p2pdoctor::engine
