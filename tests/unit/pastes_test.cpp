// What must hold for every fixture, however it is mangled.

#include "pastes.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "fleet/scanner.hpp"
#include "model/report/json.hpp"
#include "parse/format.hpp"

namespace p2pdoctor {
namespace {

// Each list is one layer, from the outermost. Their host is the one that the fixtures name first.
const std::vector<std::vector<std::string>> prefix_layers{
    {"", "> ", "> > ", "10:00:01  ", "2025-03-03T10:00:01.123456789Z ", "[2025-03-03 10:00:01] ",
     "2025-03-03T10:00:01.123456789Z stdout F ", "[pod/trainer-0/main] ", "vllm  | ", "web-1  | ",
     "build (3.11) Run tests 2025-03-03T10:00:01.1234567Z ", "Mar 03 10:00:01 ",
     "Mar  3 10:00:01 alder job: ", "Mar 03 10:00:01.123456 alder bash[123]: ",
     "2025-03-03T10:00:01+0000 alder bash[123]: ",
     "Mon 2025-03-03 10:00:01 UTC alder job.service[1]: ", "1741000801.123456 alder bash[123]: ",
     "[ 1234.567890] alder bash[123]: "},
    {"", "alder: ", " 0: ", "[0] ", "[1,0]<stdout>:", "[default0]:", "[alder:4455] "},
    {"", "(RayWorkerWrapper pid=12) ", "(VllmWorker rank=0 pid=123) ", "(head, rank=0, pid=123) ",
     "INFO 03-03 10:00:01 [core.py:7] "}};

std::string with_prefix(const std::string& prefix, std::string_view text) {
  std::string result;
  for (const auto line : split(text, "\n")) result += fmt::format("{}{}\n", prefix, line);
  return result;
}

std::string any_prefix() {
  std::string prefix;
  for (const auto& layer : prefix_layers) prefix += *rc::gen::elementOf(layer);
  return prefix;
}

std::string diagnosis_of(const Report& report) {
  std::string gist(name_of(report.summary.state));
  for (const Symptom symptom : report.symptoms) gist += fmt::format(" {}", name_of(symptom));
  for (const Gpu& gpu : report.machine.gpus) gist += " " + gpu.bus_id.value_or(BusId{}).text();
  for (const Pair& pair : report.machine.pairs) gist += fmt::format(" {}", name_of(pair.verdict));
  for (const Finding& finding : report.findings) {
    gist += fmt::format(" {} {} [{}]", finding.cause, name_of(finding.confidence),
                        fmt::join(finding.gpus, ","));
    // A prefix may say who wrote a line, but not who was waited for.
    if (finding.cause == "rank-missing") gist += rank_list(finding.ranks);
  }
  return gist + fmt::format(" {} figures", report.machine.measurements.size());
}

std::vector<std::string> paste_lines() {
  std::vector<std::string> lines;
  for (const auto& [name, text] : pastes()) {
    for (const auto line : split(text, "\n")) lines.emplace_back(line);
  }
  return lines;
}

bool reads_a_line(const parse::Format& format, const std::string& text) {
  const parse::Pattern trigger(format.trigger);
  parse::JobNotes job;
  parse::Notes notes(job);
  for (parse::Cursor cursor(text, "paste"); cursor.advance();) {
    for (const parse::Format& other : parse::formats()) {
      const bool steers = other.name.empty() && &other != &format;
      if (steers && parse::Pattern(other.trigger).find(cursor.text())) other.read(cursor, notes);
    }
    if (trigger.find(cursor.text()) && (format.read(cursor, notes) || format.name.empty()))
      return true;
  }
  return false;
}

TEST(Pastes, EveryParserHasOne) {
  std::string all = pack_report(explained(pastes().at("two-drivers"))) + "\n";
  for (const auto& [name, text] : pastes()) all += parse::plain_text(text);
  for (const parse::Format& format : parse::formats())
    EXPECT_TRUE(reads_a_line(format, all)) << format.name << ": " << format.trigger.substr(0, 40);
}

RC_GTEST_PROP(Pastes, NoPrefixChangesADiagnosis, ()) {
  const std::string prefix = any_prefix();
  for (const auto& [name, text] : pastes()) {
    RC_LOG() << "'" << prefix << "' on " << name << "\n";
    static std::map<std::string, std::string> clean;
    if (!clean.contains(name)) clean[name] = diagnosis_of(explained(text));
    RC_ASSERT(diagnosis_of(explained(with_prefix(prefix, text))) == clean.at(name));
  }
}

std::vector<State> fleet_states(const std::string& text) {
  std::vector<State> states;
  fleet::Scanner scanner({}, [&](const fleet::Found& found) {
    if (!found.ends_file)
      states.push_back(found.digest ? found.digest->node.summary.condition.state : State::unknown);
  });
  scanner.read({"paste"}, [&](const auto& use) { use(text); });
  scanner.finish();
  return states;
}

RC_GTEST_PROP(Pastes, NoPrefixHidesAReportFromFleet, ()) {
  RC_ASSERT(fleet_states(with_prefix(any_prefix(), pastes().at("saved-report"))) ==
            std::vector{State::hang});
}

RC_GTEST_PROP(Pastes, NoDamageMakesABrokenNodeOk, ()) {
  std::string text = pastes().at("saved-report");
  for (int cuts = *rc::gen::inRange(1, 4); cuts > 0; --cuts)
    text.erase(*rc::gen::inRange<std::size_t>(0, text.size()),
               *rc::gen::inRange<std::size_t>(1, 9));
  RC_ASSERT(!has(fleet_states(text), State::ok));
}

// Lines of real output, dropped, cut and shuffled, reach far more of the parsers than noise does.
RC_GTEST_PROP(Pastes, MangledOutputIsNeverProofAndItsReportExplainsTheSame, ()) {
  static const std::vector<std::string> lines = paste_lines();
  std::string text;
  for (auto at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, lines.size())),
            left = std::size_t{60};
       left > 0; --left) {
    at = (at + *rc::gen::weightedElement<std::size_t>({{8, 1}, {1, 2}, {1, 37}})) % lines.size();
    std::string line =
        lines[at].substr(0, *rc::gen::weightedElement<std::size_t>({{9, 400}, {1, 20}}));
    if (*rc::gen::weightedElement<bool>({{9, false}, {1, true}}))
      line.erase(*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, line.size())), 3);
    text += line + "\n";
  }
  Report report;
  try {
    report = explained(text);
  } catch (const InputError& error) {
    RC_ASSERT(contains(error.what(), "line "));
    return;
  }
  RC_ASSERT(report.summary.state != State::ok);
  RC_ASSERT(diagnosis_of(explained(report_to_json(report))) == diagnosis_of(report));
}

}  // namespace
}  // namespace p2pdoctor
