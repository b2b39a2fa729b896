#include "store/record_json.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_fields.hpp"

namespace p2pdoctor::store {
namespace {

struct Row {
  SubjectKind subject = SubjectKind::node;
  std::vector<std::size_t> gpus{};
  std::vector<std::size_t> culprit{};
  std::size_t conditions = 0;
  Result result{};
  std::optional<std::size_t> routes{};
  std::string nic{};  // in version 1

  void fields(auto& field) {
    field("subject", subject);
    field.if_present("gpus", gpus);
    field.if_present("nic", nic);
    result.probe.fields(field);
    field("size", result.covered.bytes);
    field("seconds", result.covered.seconds);
    field.if_present("settings", result.covered.settings);
    field.if_present("routes", routes);
    field.if_present("figure", result.measurement);
    field.if_present("collective", result.collective);
    field.if_present("errors", result.errors);
    field.if_present("culprit", culprit);
    field("order", result.order);
    field("time", result.time);
    field("conditions", conditions);
  }
};

// A subject's plain passes from one run. They are most of a record, and `status` must read it fast.
struct Passes {
  SubjectKind subject = SubjectKind::node;
  std::vector<std::size_t> gpus{};
  std::string time{};
  std::size_t conditions = 0;
  std::vector<std::string> names{};
  std::vector<std::int64_t> sizes{};
  std::vector<std::int64_t> bytes{};
  std::vector<Order> orders{};

  void fields(auto& field) {
    field("subject", subject);
    field("gpus", gpus);
    field("time", time);
    field("conditions", conditions);
    field("names", names);
    field("sizes", sizes);
    field("bytes", bytes);
    field("orders", orders);
  }
};

void add_pass(const Row& row, std::vector<Passes>& all) {
  const Result& result = row.result;
  if (all.empty() || all.back().subject != row.subject || all.back().gpus != row.gpus ||
      all.back().time != result.time || all.back().conditions != row.conditions)
    all.push_back({row.subject, row.gpus, result.time, row.conditions});
  all.back().names.push_back(result.probe.name);
  all.back().sizes.push_back(result.covered.bytes);
  all.back().bytes.push_back(result.probe.bytes);
  all.back().orders.push_back(result.order);
}

Row row_of(const Passes& passes, std::size_t i) {
  expect_json(i < std::min({passes.sizes.size(), passes.bytes.size(), passes.orders.size()}),
              "a size, bytes and an order for each pass");
  return {passes.subject,
          passes.gpus,
          {},
          passes.conditions,
          {.probe = {.name = passes.names[i], .result = Outcome::pass, .bytes = passes.bytes[i]},
           .covered = {passes.sizes[i]},
           .order = passes.orders[i],
           .time = passes.time}};
}

// The routes of one way, as the places of their ends: from, to, from, to.
struct Ends {
  Way way = Way::host;
  std::vector<std::size_t> ends{};

  void fields(auto& field) {
    field("way", way);
    field("ends", ends);
  }
};

struct Piece {
  std::optional<int> version{};
  std::vector<Part> gpus{};
  std::vector<Conditions> conditions{};
  std::vector<std::vector<Ends>> routes{};
  std::vector<Passes> passes{};
  std::vector<Row> results{};
  std::vector<FatalEvent> fatal_events{};

  void fields(auto& field) {
    field.if_present("version", version);
    field.if_present("gpus", gpus);
    field.if_present("conditions", conditions);
    field.if_present("routes", routes);
    field.if_present("passes", passes);
    field.if_present("results", results);
    field.if_present("sightings", fatal_events);
  }
};

// The rest of the program relies on these without asking again.
bool is_well_formed(const Result& result) {
  const auto& parts = result.subject.parts;
  const auto gpus = std::ranges::count(parts, PartKind::gpu, &Part::kind);
  if (result.subject.kind == SubjectKind::node && !parts.empty())
    return parts.back() == other_hosts() && result.is_test() && result.culprit.empty();
  const std::array fits{
      parts.empty(), gpus == 1, gpus == 2, gpus >= 1, gpus == 1 && parts[0].kind == PartKind::gpu,
      gpus == 0};
  const bool has_nic = result.subject.kind >= SubjectKind::nic_path;
  return fits.at(static_cast<std::size_t>(result.subject.kind)) &&
         std::ssize(parts) == gpus + (has_nic ? 1 : 0) && result.culprit.size() <= 2 &&
         (result.is_test() ? !parts.empty() : result.probe.code.has_value());
}

// Its place in the table, to which it is added if it is new.
template <class T>
std::size_t place_in(std::vector<std::shared_ptr<const T>>& table,
                     const std::shared_ptr<const T>& item, const auto& add) {
  auto known = std::ranges::find(table, item);
  if (known == table.end())
    known = std::ranges::find_if(table, [&](const auto& other) { return *other == *item; });
  if (known != table.end()) return static_cast<std::size_t>(known - table.begin());
  add(*table.emplace_back(item));
  return table.size() - 1;
}

}  // namespace

std::string RecordWriter::write(const Record& record) {
  Piece piece{.fatal_events = record.fatal_events};
  if (!std::exchange(begun_, true)) piece.version = record_version;
  const auto places = [&](const std::vector<Part>& ids) {
    std::vector<std::size_t> found;
    for (const Part& id : ids) {
      found.push_back(static_cast<std::size_t>(std::ranges::find(parts_, id) - parts_.begin()));
      if (found.back() == parts_.size()) piece.gpus.push_back(parts_.emplace_back(id));
    }
    return found;
  };
  const auto add_routes = [&](const Routes& routes) {
    std::vector<Ends> ways;
    for (const Route& route : routes) {
      auto same = std::ranges::find(ways, route.way, &Ends::way);
      if (same == ways.end()) same = ways.insert(same, {route.way});
      std::ranges::copy(places({route.from, route.to}), std::back_inserter(same->ends));
    }
    piece.routes.push_back(std::move(ways));
  };
  for (const ResultRef& result : record.results) {
    Row row{result->subject.kind, places(result->subject.parts), places(result->culprit),
            place_in(conditions_, result->conditions,
                     [&](const Conditions& added) { piece.conditions.push_back(added); }),
            *result};
    if (result->covered.routes) row.routes = place_in(routes_, result->covered.routes, add_routes);
    if (result->probe.passed() && !result->probe.code && !result->measurement &&
        !result->collective && !result->errors && !row.routes && result->covered.seconds == 0 &&
        result->covered.settings.empty()) {
      add_pass(row, piece.passes);
    } else {
      piece.results.push_back(std::move(row));
    }
  }
  return dump(encode(piece));
}

int RecordReader::read(const nlohmann::json& json, Record& into) {
  if (json.contains("version")) {
    *this = {};
    version_ = decoded<int>(json["version"]);
    if (version_ > record_version)
      throw LaterFormat(
          fmt::format("its record has version {}, and this p2pdoctor reads {}: upgrade p2pdoctor",
                      version_, record_version));
  }
  auto piece = decoded<Piece>(json);
  parts_.insert(parts_.end(), piece.gpus.begin(), piece.gpus.end());
  for (Conditions& conditions : piece.conditions)
    conditions_.push_back(std::make_shared<const Conditions>(std::move(conditions)));
  const auto ids = [&](const std::vector<std::size_t>& places) {
    std::vector<Part> found;
    for (const std::size_t place : places) {
      expect_json(place < parts_.size(), "a GPU that the record lists");
      found.push_back(parts_[place]);
    }
    return found;
  };
  for (const std::vector<Ends>& ways : piece.routes) {
    Routes routes;
    for (const auto& [way, places] : ways) {
      const std::vector<Part> ends = ids(places);
      for (std::size_t i = 0; i + 1 < ends.size(); i += 2)
        routes.push_back({ends[i], ends[i + 1], way});
    }
    routes_.push_back(std::make_shared<const Routes>(std::move(routes)));
  }
  std::map<std::string, Order> run_ends;
  for (const Row& row : piece.results)
    run_ends[row.result.time] = std::max(run_ends[row.result.time], row.result.order);
  const auto add = [&](Row row) {
    expect_json(!row.routes || row.routes < routes_.size(), "routes that the record lists");
    if (row.routes) row.result.covered.routes = routes_[*row.routes];
    expect_json(row.conditions < conditions_.size(), "conditions that the record lists");
    row.result.subject.kind = row.subject;
    row.result.subject.parts = ids(row.gpus);
    if (!row.nic.empty()) row.result.subject.parts.push_back({PartKind::nic, row.nic});
    row.result.culprit = ids(row.culprit);
    row.result.conditions = conditions_[row.conditions];
    expect_json(is_well_formed(row.result), "a result that fits its subject");
    if (version_ == 1)
      add_coverage(row.result, std::max(run_ends[row.result.time], row.result.order));
    into.results.push_back(std::make_shared<const Result>(std::move(row.result)));
  };
  for (Row& row : piece.results) add(std::move(row));
  for (const Passes& passes : piece.passes) {
    for (std::size_t i = 0; i < passes.names.size(); ++i) add(row_of(passes, i));
  }
  into.fatal_events.insert(into.fatal_events.end(), piece.fatal_events.begin(),
                           piece.fatal_events.end());
  return version_;
}

}  // namespace p2pdoctor::store
