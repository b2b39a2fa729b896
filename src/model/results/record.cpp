#include "model/results/record.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/time.hpp"

namespace p2pdoctor {
namespace {

template <class T>
void merge_in_order(std::vector<T>& into, const std::vector<T>& other, auto order_of, auto same) {
  into.insert(into.end(), other.begin(), other.end());
  std::ranges::stable_sort(into, {}, order_of);
  std::vector<T> merged;
  merged.reserve(into.size());
  for (T& item : into) {
    auto twin = merged.rbegin();
    while (twin != merged.rend() && order_of(*twin) == order_of(item) && !same(*twin, item)) ++twin;
    if (twin == merged.rend() || order_of(*twin) != order_of(item))
      merged.push_back(std::move(item));
  }
  into = std::move(merged);
}

}  // namespace

bool Result::ends_passes() const {
  return !is_test() && has(std::array{Why::other_driver, Why::invisible, Why::no_cuda,
                                      Why::forgotten, Why::withdrawn},
                           probe.code);
}

Result untested(Subject subject, Reason reason) {
  return {std::move(subject), {.reason = std::move(reason.detail), .code = reason.code}};
}

Order Record::next_order() const {
  return std::max({microseconds_now(), results.empty() ? 0 : results.back()->order + 1,
                   fatal_events.empty() ? 0 : fatal_events.back().order + 1});
}

void Record::merge(const Record& other) {
  merge_in_order(
      results, other.results, [](const ResultRef& result) { return result->order; },
      [](const ResultRef& a, const ResultRef& b) {
        return a->probe.name == b->probe.name && a->subject == b->subject;
      });
  merge_in_order(
      fatal_events, other.fatal_events, [](const FatalEvent& fatal) { return fatal.order; },
      [](const FatalEvent& a, const FatalEvent& b) { return a.event.repeats(b.event); });
}

}  // namespace p2pdoctor
