#include "model/report/json.hpp"

#include <fmt/format.h>

#include <set>

#include "model/report/fleet_changes.hpp"
#include "model/report/json_report.hpp"

namespace p2pdoctor {
namespace {

constexpr auto shapes_json = [] {
  std::array<bool, 256> table{};
  for (const char c : {'{', '}', '[', ']', '\\'}) table.at(static_cast<std::size_t>(c)) = true;
  return table;
}();

void expect_gpu(const Machine& machine, int index) {
  if (index < 0 || static_cast<std::size_t>(index) >= machine.gpus.size()) {
    throw InputError(fmt::format("it refers to GPU {}, which is not in its list", index));
  }
}

// The rest of the program indexes by these numbers without asking again.
void check_references(const Machine& machine) {
  if (machine.gpus.size() > max_gpus) throw InputError(fmt::format("more than {} GPUs", max_gpus));
  if (machine.events.size() > max_events)
    throw InputError(fmt::format("more than {} events", max_events));
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) {
    if (machine.gpus[i].index != static_cast<int>(i)) {
      throw InputError("its GPUs are not numbered 0, 1, 2 and so on");
    }
  }
  std::set<PairId> seen;
  for (const Pair& pair : machine.pairs) {
    expect_gpu(machine, pair.from);
    expect_gpu(machine, pair.to);
    if (pair.from == pair.to || !seen.insert({pair.from, pair.to}).second) {
      throw InputError(fmt::format("pair {} is repeated or is no pair", pair.label()));
    }
  }
  if (machine.nics.size() > max_nics || machine.nic_paths.size() > max_nics * max_gpus)
    throw InputError(fmt::format("more than {} NICs, or more paths than they can have", max_nics));
  for (const NicPath& path : machine.nic_paths) {
    expect_gpu(machine, path.gpu);
    if (std::ranges::find(machine.nics, path.nic, &Nic::name) == machine.nics.end())
      throw InputError("it has a path to a NIC that is not in its list");
    for (const Measurement& measurement : path.measurements) {
      if (measurement.from) expect_gpu(machine, *measurement.from);
      if (measurement.to) expect_gpu(machine, *measurement.to);
    }
  }
  for (const Group& group : machine.groups) {
    for (const int index : group.gpus) expect_gpu(machine, index);
  }
  for (const Collective& collective : machine.collectives) {
    for (const int index : collective.gpus) expect_gpu(machine, index);
  }
  if (machine.multicast) {
    for (const int index : machine.multicast->gpus) expect_gpu(machine, index);
  }
  for (const ErrorRate& rate : machine.error_rates) {
    for (const int index : {rate.gpu, rate.peer.value_or(rate.gpu)}) expect_gpu(machine, index);
  }
  for (const PastFault& fault : machine.history) {
    for (const int index : fault.gpus) expect_gpu(machine, index);
  }
  for (const Measurement& measurement : machine.measurements) {
    if (measurement.from) expect_gpu(machine, *measurement.from);
    if (measurement.to) expect_gpu(machine, *measurement.to);
  }
}

}  // namespace

// Quotes are frequent, so they are followed without a branch.
std::size_t JsonDepth::scan(std::string_view text) {
  bool quoted = quoted_;
  std::size_t next = escaped_ ? 1 : 0;
  std::size_t end = std::string_view::npos;
  for (; next < text.size(); ++next) {
    const char c = text[next];
    quoted = quoted != (c == '"');
    if (!shapes_json[static_cast<unsigned char>(c)]) continue;
    if (quoted || c == '\\') {
      if (quoted && c == '\\') ++next;
    } else if (c == '{' || c == '[') {
      if (++depth_ > max_json_depth)
        throw InputError(fmt::format("JSON nested more than {} deep", max_json_depth));
    } else if (--depth_ <= 0) {
      end = next + 1;
      break;
    }
  }
  quoted_ = quoted;
  escaped_ = next > text.size();
  return end;
}

std::string report_to_json(const Report& report, JsonStyle style) {
  return dump(encode(report), style == JsonStyle::indented ? 1 : -1) + "\n";
}

std::string fleet_to_json(const Fleet& fleet) { return dump(encode(fleet), 1) + "\n"; }

std::string fleet_changes_to_json(const FleetChanges& changes) {
  return dump(encode(changes), 1) + "\n";
}

// Reading needs no order of keys, and keeping it would take twice the time.
nlohmann::json parse_object(std::string_view text) {
  if (JsonDepth().scan(text) == std::string_view::npos) throw InputError("the JSON is cut short");
  try {
    return nlohmann::json::parse(text);
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("the JSON is damaged ({})", error.what()));
  }
}

void expect_report(int schema, bool has_gpus) {
  if (schema > report_schema) {
    throw LaterFormat(fmt::format(
        "it has schema {}, and this p2pdoctor reads {}: upgrade p2pdoctor", schema, report_schema));
  }
  if (schema != report_schema || !has_gpus) throw InputError("it is not a p2pdoctor report");
}

void finish_reading(Report& report) {
  check_references(report.machine);
  add_missing_codes(report.machine);
  for (Machine& run : report.earlier_runs) {
    check_references(run);
    add_missing_codes(run);
  }
  for (const Machine& host : report.other_hosts) check_references(host);
  for (const SummaryRow& row : report.summary.rows) {
    const std::array fits{true,
                          !row.gpus.empty(),
                          row.gpus.size() == 2,
                          true,
                          row.gpus.size() == 1 && report.machine.nic(row.nic),
                          true};
    expect_json(fits.at(static_cast<std::size_t>(row.subject)), "rows that fit their subjects");
    for (const int index : row.gpus) expect_gpu(report.machine, index);
  }
  for (const Finding& finding : report.findings) {
    for (const int index : finding.gpus) expect_gpu(report.machine, index);
    for (const NicPathId& path : finding.nic_paths) expect_gpu(report.machine, path.gpu);
  }
}

Report report_from(const nlohmann::json& json) { return decoded_report(json); }

Report report_from_json(std::string_view text) { return report_from(parse_object(text)); }

}  // namespace p2pdoctor
