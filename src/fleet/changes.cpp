#include "fleet/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "diagnose/speed.hpp"
#include "fleet/peers.hpp"

namespace p2pdoctor::fleet {
namespace {

constexpr std::array pcie_traits{"link-width", "uplink-width", "link-generation"};

// The saved limits are not read, and a copy through the host has none.
void restore_limits(Report& report, Node& /*node*/) {
  Machine& machine = report.machine;
  for (Pair& pair : machine.pairs) {
    if (pair.nvlinks.value_or(0) > 0) pair.transport = Transport::nvlink;
  }
  for (Measurement& measurement : machine.measurements)
    measurement.limit = diagnose::ceiling_of(machine, measurement);
}

struct Side {
  explicit Side(const std::string& path) : intake(read_reports({path}, restore_limits)) {
    if (intake.nodes.empty()) throw InputError(path + ": no report was found in it");
    std::vector<std::string> repeated;
    nodes = latest_of_each(intake.nodes, repeated);
  }

  Intake intake;
  std::vector<Node> nodes;
};

// The measurement that moved furthest in one direction.
struct Move {
  double ratio = 1;
  std::string where{};
  bool by_links = true;  // the links account for every measurement that moved this way
  bool over_nvlink = false;
  bool over_pcie = false;
};

std::string state_word(const Summary& condition) {
  const std::string state(name_of(condition.state));
  return condition.cause.empty() ? state : fmt::format("{} ({})", state, condition.cause);
}

class Tally {
 public:
  Tally(const Side& before, const Side& after) : before_(before), after_(after) {}

  void compare(const Node& was, const Node& now, FleetChanges& out) {
    const std::string& host = now.summary.host;
    std::vector<FleetChange> found = setup_changes(was, now);
    std::vector<std::string> setup;
    setup.reserve(found.size());
    for (const FleetChange& change : found) setup.push_back(change.what);

    const std::string old_state = state_word(was.summary.condition);
    if (const std::string state = state_word(now.summary.condition); state != old_state) {
      found.push_back({"state", old_state, state, true});
      if (now.summary.verdict() != Verdict::ok)
        found.back().details = {{host, now.summary.condition.detail}};
    }
    std::array<Move, 2> moves;  // down, and up
    if (!compare_measurements(was, now, moves)) out.without_measurements.names.push_back(host);
    for (const Move& move : moves) {
      if (move.where.empty()) continue;
      FleetChange change{"bandwidth", "100%", move.ratio < 1 ? "lower" : "higher", true};
      for (const std::string& what : setup) {
        const bool on_its_way =
            what == "nvlinks" ? move.over_nvlink : move.over_pcie && has(pcie_traits, what);
        if (move.by_links && on_its_way) change.explained_by.push_back(what);
      }
      change.details = {{host, move.where}};
      ratios_[key_of(change)].push_back(move.ratio);
      found.push_back(std::move(change));
    }
    if (found.empty()) out.unchanged.names.push_back(host);
    for (FleetChange& change : found) enter(std::move(change), host, setup);
  }

  // Results first, and then what few hosts did before what all did.
  std::vector<FleetChange> finish() {
    std::vector<FleetChange> list;
    for (auto& [key, change] : changes_) {
      if (ratios_.contains(key)) {
        const auto [least, most] = std::ranges::minmax(ratios_.at(key));
        const std::string low = fmt::format("{:.0f}%", least * 100);
        const std::string high = fmt::format("{:.0f}%", most * 100);
        change.after = low == high ? low : fmt::format("{} to {}", low, high);
      }
      list.push_back(std::move(change));
    }
    std::ranges::stable_sort(list, {}, [](const FleetChange& change) {
      return std::pair(!change.is_result, change.hosts.names.size());
    });
    return list;
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string, std::vector<std::string>>;
  static Key key_of(const FleetChange& change) {
    return {change.what, change.before, change.after, change.explained_by};
  }

  // What only one side shows has not been seen to change.
  static std::vector<FleetChange> setup_changes(const Node& was, const Node& now) {
    std::vector<FleetChange> found;
    const auto add = [&](const char* what, const std::string& before, const Trait& after) {
      if (before.empty() || after.value.empty() || before == after.value) return;
      found.push_back({what, before, after.value});
      if (!after.where.empty()) found.back().details = {{now.summary.host, after.where}};
    };
    for (std::size_t i = 0; i < trait_names.size(); ++i)
      add(trait_names.at(i), was.traits.at(i).value, now.traits.at(i));
    add("hardware", was.models, {now.models});
    add("hardware", was.platform, {now.platform});
    const auto is_new = [&](std::size_t card) { return !has(was.cards, card); };
    const auto fresh = static_cast<std::size_t>(std::ranges::count_if(now.cards, is_new));
    if (fresh > 0 && !was.cards.empty() && !was.summary.condition.partial)
      add("cards", "as they were", {count_of(fresh, "new card")});
    return found;
  }

  // Returns whether any could be compared. A node that has lost a GPU numbers the rest differently.
  bool compare_measurements(const Node& was, const Node& now, std::array<Move, 2>& moves) const {
    if (was.gpus != now.gpus) return false;
    std::map<MeasurementKind, Node::Figure> earlier;
    for (const Node::Figure& measurement : was.measurements)
      earlier[before_.intake.measurement_kinds.at(measurement.kind)] = measurement;
    bool any = false;
    for (const Node::Figure& measurement : now.measurements) {
      const MeasurementKind& kind = after_.intake.measurement_kinds.at(measurement.kind);
      const auto found = earlier.find(kind);
      if (found == earlier.end() || found->second.value <= 0) continue;
      any = true;
      const Node::Figure& old = found->second;
      if (!diagnose::differ_beyond_noise(old.value, measurement.value)) continue;
      const double ratio = static_cast<double>(measurement.value) / old.value;
      Move& move = moves.at(ratio < 1 ? 0 : 1);
      move.by_links &= diagnose::links_account_for(old.limit, measurement.limit, ratio);
      move.over_nvlink |= old.over_nvlink || measurement.over_nvlink;
      move.over_pcie |= !old.over_nvlink && !measurement.over_nvlink;
      if (std::abs(ratio - 1) <= std::abs(move.ratio - 1)) continue;
      move.ratio = ratio;
      move.where = fmt::format("{} from {:.3g} to {:.3g} GB/s ({})", kind.label(), old.value,
                               measurement.value, kind.test);
    }
    return any;
  }

  void enter(FleetChange change, const std::string& host, const std::vector<std::string>& setup) {
    const auto details = std::exchange(change.details, {});
    if (change.is_result && change.explained_by.empty()) change.alongside = setup;
    FleetChange& entry = changes_.try_emplace(key_of(change), change).first->second;
    std::erase_if(entry.alongside, [&](const std::string& what) { return !has(setup, what); });
    entry.hosts.names.push_back(host);
    entry.details.insert(entry.details.end(), details.begin(), details.end());
  }

  const Side& before_;
  const Side& after_;
  std::map<Key, FleetChange> changes_;
  std::map<Key, std::vector<double>> ratios_;
};

}  // namespace

FleetChanges changes_between(const std::string& before, const std::string& after) {
  const Side earlier(before);
  Side later(after);
  std::map<std::string, const Node*> left;
  for (const Node& node : earlier.nodes) left[node.summary.host] = &node;

  FleetChanges out;
  Tally tally(earlier, later);
  for (const Node& node : later.nodes) {
    if (const auto was = left.extract(node.summary.host)) {
      tally.compare(*was.mapped(), node, out);
    } else {
      out.came.names.push_back(node.summary.host);
    }
  }
  out.changes = tally.finish();
  for (const auto& [host, node] : left) out.went.names.push_back(host);
  std::ranges::sort(out.went.names, host_before);
  out.damaged = earlier.intake.damaged;
  out.damaged.insert(out.damaged.end(), later.intake.damaged.begin(), later.intake.damaged.end());
  out.now = survey(std::move(later.intake), {});
  // Nothing is known of a host that has stopped reporting.
  out.now.missing = out.went.names;
  if (out.now.verdict == Verdict::ok && !out.now.missing.empty())
    out.now.verdict = Verdict::unknown;
  out.verdict = out.now.verdict;
  return out;
}

}  // namespace p2pdoctor::fleet
