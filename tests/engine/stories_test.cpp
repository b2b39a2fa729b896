// Random stories about each row of the test table, told to the real engine. What is expected
// follows from the defects that the hardware has shown, and from no rule about clearing. A failure
// prints its seed and its story.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

#include "../unit/scratch.hpp"
#include "base/error.hpp"
#include "base/json_fields.hpp"
#include "engine/check/check.hpp"
#include "engine/status/status.hpp"
#include "judge/report.hpp"
#include "model/report/json.hpp"
#include "remedy/avoidance.hpp"
#include "render/formats.hpp"
#include "world.hpp"

namespace p2pdoctor::fake {
namespace {

using judge::Need;
using judge::TestSpec;

#ifdef __SANITIZE_ADDRESS__
constexpr unsigned rounds = 1;
#else
constexpr unsigned rounds = 8;
#endif

constexpr double short_load = 0.0005;
constexpr double long_load = 0.002;

// Each comes as often as its kind has tests, so the many benchmarks would crowd out the others.
std::vector<const TestSpec*> rows_to_try(bool benchmarks) {
  std::vector<const TestSpec*> rows;
  for (const TestSpec& test : judge::test_table().all()) {
    const Benchmark* which = find_benchmark(test.name);
    const bool is_listed =
        which && (which->series == Series::listed || which->series == Series::sweep);
    // Those between hosts take several machines, and tests/system/test_hosts.py has their stories.
    if (!test.name.empty() && !is_network_test(test.name) && test.need != Need::explains &&
        is_listed == benchmarks)
      rows.push_back(&test);
  }
  return rows;
}

class Story {
 public:
  Story(unsigned seed, const TestSpec& theme,
        const std::vector<std::filesystem::path>& folders = {})
      : random_(seed),
        theme_(theme),
        host_(world_.host(folders)),
        told_(fmt::format("seed {}, {}:", seed, theme.name)) {
    if (theme.kind == SubjectKind::nic_path || theme.name == nic_stress_test || pick(6) == 0)
      world_.nics = {0, 1};
    world_.has_fabric = theme.way == Way::multicast;
    world_.offers_p2p = theme.need != Need::fallback;
    world_.nccl_names_transports = pick(2) == 0;
  }

  // Returns whether the row's test failed, and was cleared in the end.
  bool tell(int steps, bool starts_with_wrong_data = false) {
    add_defect(theme_);
    if (starts_with_wrong_data) world_.defects.back().effect = Effect::corrupt;
    run(theme_, true);
    const bool failed =
        std::ranges::count(check_properties().summary.rows, theme_.name, &SummaryRow::test) > 0;
    for (int step = 0; step < steps && !testing::Test::HasFailure(); ++step) {
      if (pick(2) == 0) change_the_machine();
      if (pick(12) == 0) forget();
      if (pick(5) > 0) run(pick(4) > 0 ? theme_ : any_row(), pick(4) == 0);
      check_properties();
    }
    return repair_and_retest() && failed;
  }

  int times_ok = 0;

 private:
  int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  void say(const std::string& what) { told_ += " " + what + ";"; }
  const TestSpec& any_row() {
    const auto rows = rows_to_try(pick(4) == 0);
    return *rows.at(random_() % rows.size());
  }

  void add_defect(const TestSpec& test) {
    const Benchmark* which = find_benchmark(test.name);
    const bool is_counter = test.load_share > 0 && !which && test.kind == SubjectKind::gpu;
    const bool to_nic = test.kind == SubjectKind::nic_path || test.name == nic_stress_test;
    const bool of_one = to_nic || (test.kind == SubjectKind::gpu && !(is_counter && pick(2) == 0));
    const int from = test.per_size ? 0 : pick(World::all_cards);
    Defect defect{of_one ? Cards{from} : Cards{from, (from + 1 + pick(2)) % World::all_cards},
                  test.name, static_cast<Effect>(2 + pick(3))};
    if (to_nic) defect.nic = World::nic_name(pick(2));
    if (test.name == benchmark::peer_write && pick(2) == 0) defect.effect = Effect::slow;
    if (test.way != Way::multicast && pick(2) == 0) defect.from_size = 2 * mib;
    if (test.load_share > 0 && pick(2) == 0) defect.from_seconds = long_load;
    if (test.load_share > 0 && !to_nic && pick(2) == 0) defect.from_load = World::all_cards;
    if (test.way == Way::nccl) defect.transport = pick(2) == 0 ? "P2P" : "SHM";
    defect.needs_p2p = (test.name == name_of(Probe::managed) && pick(2) == 0) ||
                       test.way == Way::p2p || test.way == Way::atomics ||
                       defect.transport == "P2P" || (test.load_share > 0 && !of_one);
    world_.defects.push_back(defect);
    say(fmt::format("{} of {} {}{} gets effect {} from {} bytes, {} s, {} GPUs", defect.test,
                    fmt::join(defect.cards, "-"), defect.nic, defect.transport,
                    static_cast<int>(defect.effect), defect.from_size, defect.from_seconds,
                    defect.from_load));
  }

  void change_the_machine() {
    const auto toggle = [](std::set<int>& parts, int part) {
      if (parts.erase(part) == 0) parts.insert(part);
    };
    const int card = pick(World::all_cards);
    const int change = pick(14);
    had_workaround_ = false;
    say(fmt::format("change {} (card {})", change, card));
    if (change <= 1) world_.defects.clear();
    if (change == 2) add_defect(pick(2) == 0 ? theme_ : any_row());
    if (change == 3) ++(card == 0 ? world_.driver : world_.acs);
    if (change == 4) world_.xids.push_back(card), has_new_xid_ = true;
    if (change == 5) world_.capacity = world_.capacity == mib ? 64 * mib : mib;
    if (change == 6) world_.exclusive = !world_.exclusive;
    if (change == 7)
      world_.present.size() == World::all_cards ? toggle(world_.present, card)
                                                : void(world_.present = {0, 1, 2});
    if (change == 8) toggle(world_.nics, card % 2);
    if (change == 9 || change == 10) world_.offers_p2p = !world_.offers_p2p;
    if (change == 11) world_.peermem = !world_.peermem;
    // The driver's answers change only with a restart.
    if (change >= 9 && change != 11) world_.reboot();
  }

  void forget() {
    const int card = pick(World::all_cards);
    const int kind = pick(4);
    const Cards named =
        std::array{Cards{}, Cards{card}, Cards{card, (card + 1) % World::all_cards}, Cards{}}.at(
            static_cast<std::size_t>(kind));
    std::vector<std::string> words;
    for (const int each : named) words.push_back(World::id_of(each).id);
    const std::string name = kind == 0   ? "all"
                             : kind == 3 ? World::nic_name(card % 2)
                                         : join(words, "-");
    say("forget " + name);
    had_workaround_ = false;
    try {
      engine::forget(host_, name);
    } catch (const InputError&) {
      return say("which is not stored");
    }
    has_new_xid_ = false;
    for (Defect& defect : world_.defects) {
      const bool is_named =
          kind == 3 ? defect.nic == name
                    : std::ranges::all_of(named, [&](int each) { return has(defect.cards, each); });
      // Of two GPUs, no test can tell which is at fault.
      if (is_named || (kind == 2 && std::ranges::all_of(
                                        defect.cards, [&](int each) { return has(named, each); })))
        defect.seen = false;
    }
  }

  [[nodiscard]] static engine::CheckOptions options_for(const TestSpec& test) {
    engine::CheckOptions options{.force = {.marked = true}, .keep_going = true};
    const Benchmark* which =
        find_benchmark(test.per_size ? test.name.substr(test.name.find('_') + 1) : test.name);
    if (which && which->series == Series::listed)
      options.benchmarks = {{which}, test.per_size ? 4 * mib : 0, test.per_size};
    if (test.load_share > 0) options.stress_seconds = long_load;
    if (test.way == Way::nccl) options.nccl = engine::NcclTest::always;
    return options;
  }

  void run(const TestSpec& test, bool in_full) {
    engine::CheckOptions options = options_for(test);
    const bool avoids_p2p =
        in_full ? !world_.defects.empty() && world_.defects.front().transport == "SHM"
                : pick(2) == 0;
    if (avoids_p2p) world_.environment[nccl::no_p2p] = "1";
    const int narrowing = in_full ? -1 : pick(13);
    if (narrowing == 0) options = {.passive = true};
    if (narrowing == 1) options = {};
    if (narrowing == 2 && world_.present.size() == World::all_cards)
      options.gpus = {0, 1 + pick(2)};
    if (narrowing == 3) world_.hidden = {pick(World::all_cards)};
    if (narrowing == 4) options.nics.kind = engine::NicChoice::Kind::none;
    if (narrowing == 5 || narrowing == 6) options.keep_going = false;
    if (narrowing >= 6 && narrowing <= 8 && options.stress_seconds)
      options.stress_seconds = short_load;
    if (narrowing == 7 && options.benchmarks) options.benchmarks->bytes = mib;
    if (narrowing == 9 || narrowing == 10) world_.tests_before_kill = pick(pick(2) == 0 ? 80 : 250);
    if (narrowing == 12) world_.refused = name_of(static_cast<Probe>(pick(5)));
    world_.kill_is_a_freeze = !host_.folders.empty() && pick(2) == 0;
    world_.disk_is_full = narrowing == 11 && host_.folders.empty();
    say(fmt::format("run {} narrowed by {}{} (killed after {})", test.name, narrowing,
                    avoids_p2p ? " without P2P" : "", world_.tests_before_kill));
    check(options);
  }

  void check(const engine::CheckOptions& options) {
    world_.load_seconds = options.stress_seconds.value_or(0);
    world_.showed_a_defect = false;
    try {
      const Report report = engine::check(host_, options);
      EXPECT_TRUE(!world_.showed_a_defect || report.verdict() == Verdict::problem) << told_;
      expect_formats_to_agree(report);
    } catch (const Killed&) {
      say(world_.kill_is_a_freeze ? "froze" : "killed");
    }
    if (world_.disk_is_full && world_.showed_a_defect) {
      EXPECT_NE(engine::status(host_).verdict(), Verdict::ok) << told_;
    }
    world_.end_run();
    has_new_xid_ = false;
  }

  Report check_properties() {
    Report report = engine::status(host_);
    const bool says_ok = report.verdict() == Verdict::ok;
    times_ok += says_ok ? 1 : 0;
    for (const Defect& defect : world_.defects) {
      if (!defect.seen || !world_.can_show(defect)) continue;
      EXPECT_FALSE(says_ok) << "ok beside a defect; " << told_;
      if (report.stale.empty()) expect_protection(report, defect);
    }
    EXPECT_FALSE(says_ok && has_new_xid_ && !world_.xids.empty())
        << "ok after a fatal Xid; " << told_;
    if (says_ok) expect_passes();
    const bool has_workaround =
        std::ranges::any_of(report.summary.rows,
                            [](const SummaryRow& row) {  // Hiding a broken pair may take its place.
                              return !row.workaround.empty() || row.suspended ||
                                     (row.subject == SubjectKind::pair && row.is_fault());
                            });
    EXPECT_TRUE(has_workaround || !had_workaround_) << "the workaround is lost; " << told_;
    had_workaround_ = !world_.defects.empty() &&
                      std::ranges::any_of(report.summary.rows, [](const SummaryRow& row) {
                        return !row.workaround.empty();
                      });
    expect_formats_to_agree(report);
    if (host_.folders.empty()) expect_pruning_to_change_nothing(report);
    return report;
  }

  void expect_passes() {
    for (const TestSpec& test : judge::test_table().all()) {
      const bool of_pair = test.kind == SubjectKind::pair;
      if (test.need != (of_pair && !world_.offers_p2p ? Need::fallback : Need::pass) ||
          (!of_pair && test.kind != SubjectKind::gpu))
        continue;
      for (const int a : world_.present) {
        for (const int b : world_.present) {
          EXPECT_TRUE((a != b) != of_pair ||
                      world_.has_passed(test.name, of_pair ? Cards{a, b} : Cards{a}))
              << "ok without " << test.name << "; " << told_;
        }
      }
    }
  }

  void expect_protection(const Report& report, const Defect& defect) {
    const remedy::HiddenPairs hidden = remedy::pairs_to_hide(report.summary, true);
    Variables settings;
    for (const Setting& setting : remedy::settings_for(report, hidden, remedy::Means::variables))
      settings[setting.name] = setting.value;
    const int from = report.machine.index_of(World::id_of(defect.cards.front())).value();
    const int to = report.machine.index_of(World::id_of(defect.cards.back())).value();
    const bool is_avoided =
        !defect.transport.empty() ? world_.transport_under(settings) != defect.transport
        : !defect.nic.empty()
            ? settings.contains("NCCL_IB_HCA") || settings.contains("NCCL_IB_DISABLE")
        : defect.test == multicast_test ? settings.contains(nccl::multicast)
                                        : hidden.contains({std::min(from, to), std::max(from, to)});
    EXPECT_TRUE(is_avoided || has(report.summary.faulty, from) ||
                !remedy::caveats_of(report, {}).empty())
        << "not avoided, in silence; " << told_;
    EXPECT_FALSE(has(report.summary.peers.at(static_cast<std::size_t>(from)), to))
        << "offered to programs; " << told_;
  }

  void expect_formats_to_agree(const Report& report) {
    if (pick(6) > 0) return;  // they take longer than all the rest
    const Summary& summary = report.summary;
    EXPECT_TRUE(render::as_line(summary).starts_with(name_of(summary.state))) << told_;
    EXPECT_TRUE(contains(render::as_metrics(report),
                         fmt::format("verdict=\"{}\"}} 1", name_of(report.verdict()))))
        << told_;
    const bool says_verified = render::as_markdown(report).starts_with("**P2P is verified");
    EXPECT_TRUE(!says_verified ||
                std::ranges::none_of(
                    world_.defects,
                    [&](const Defect& each) { return each.seen && world_.can_show(each); }) ||
                summary.partial)
        << told_;
    Report saved = report_from_json(report_to_json(report));
    EXPECT_EQ(judge::summary_as_saved(saved).state,
              summary.state == State::unproven ? State::unknown : summary.state)
        << told_;
  }

  void expect_pruning_to_change_nothing(const Report& report) {
    Machine now = host_.read_sysfs();
    host_.read_log(now);
    engine::StoredState state = engine::recall(host_, now.system.boot_id.value_or(""));
    state.record.merge(world_.all_results);
    const auto gist = [](Summary summary) {
      // Once it has expired, a pass only words the reason.
      for (SummaryRow& row : summary.rows)
        row = row.state > State::unknown ? row : SummaryRow{row.subject, row.gpus, row.nic};
      summary.detail.clear();
      return dump(encode(summary));
    };
    EXPECT_EQ(gist(engine::status_from(std::move(state), now, std::nullopt).summary),
              gist(report.summary))
        << told_;
  }

  // It takes only the commands that the report prints.
  bool repair_and_retest() {
    world_.defects.clear();
    world_.present = {0, 1, 2};
    world_.nics = {0, 1};
    world_.offers_p2p = world_.peermem = true;
    world_.capacity = 64 * mib;
    world_.exclusive = false;
    world_.reboot();
    say("repair");
    had_workaround_ = false;
    std::set<std::string> commands{"p2pdoctor check --force=marked"};
    for (const SummaryRow& row : engine::status(host_).summary.rows) commands.insert(row.clear);
    for (const std::string& command : commands) {
      engine::CheckOptions options{.force = {.marked = contains(command, "--force=marked")}};
      if (contains(command, "stress"))
        options.stress_seconds = leading_number(split(command).at(3));
      if (!command.empty()) check(options);
    }
    check({});  // NCCL waits for the pairs that only stress could clear
    const Report report = check_properties();
    EXPECT_EQ(report.summary.state, State::ok) << report.summary.detail << "; " << told_;
    EXPECT_TRUE(report.summary.rows.empty()) << report.summary.rows.front().reason << "; " << told_;
    return report.summary.rows.empty();
  }

  std::mt19937 random_;
  const TestSpec& theme_;
  World world_;
  engine::Platform host_;
  std::string told_;
  bool has_new_xid_ = false;
  bool had_workaround_ = false;  // and nothing has changed since
};

void tell_about_each(const std::vector<const TestSpec*>& rows, unsigned stories, int steps) {
  unsigned seed = 0;
  int ok = 0;
  for (const TestSpec* test : rows) {
    bool failed_and_cleared = false;
    for (unsigned i = 0; i < stories && !testing::Test::HasFailure(); ++i) {
      Story story(++seed, *test);
      // Under load, only wrong data is a fault of one link's test and not of the whole run.
      failed_and_cleared |= story.tell(steps, i == 0);
      ok += story.times_ok - 1;
    }
    EXPECT_TRUE(failed_and_cleared || testing::Test::HasFailure()) << test->name << " never failed";
  }
  EXPECT_GT(ok, 0);  // or the stories would prove nothing about it
}

TEST(Stories, OfEachTest) { tell_about_each(rows_to_try(false), 2 * rounds, 6); }

TEST(Stories, OfEachBenchmark) { tell_about_each(rows_to_try(true), (rounds + 3) / 4, 4); }

using StoriesOnDisk = WithFolder;

TEST_F(StoriesOnDisk, TheSameHoldsThroughFilesAndFreezes) {
  unsigned seed = 0;
  for (const TestSpec* test : rows_to_try(false)) {
    if (++seed % (8 / rounds) == 0 && !HasFailure())
      Story(seed, *test, {folder / std::to_string(seed)}).tell(12);
  }
}

}  // namespace
}  // namespace p2pdoctor::fake
