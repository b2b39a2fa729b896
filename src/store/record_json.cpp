#include "store/record_json.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/json_fields.hpp"

namespace p2pdoctor::store {
namespace {

struct Row {
  SubjectKind subject = SubjectKind::node;
  std::vector<std::size_t> gpus{};
  std::vector<std::size_t> culprit{};
  std::size_t conditions = 0;
  Result result{};

  void fields(auto& field) {
    field("subject", subject);
    field.if_present("gpus", gpus);
    field.if_present("nic", result.subject.nic);
    result.probe.fields(field);
    field("size", result.size);
    field.if_present("figure", result.figure);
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
  all.back().sizes.push_back(result.size);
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
           .size = passes.sizes[i],
           .order = passes.orders[i],
           .time = passes.time}};
}

struct Piece {
  std::optional<int> version{};
  std::vector<GpuId> gpus{};
  std::vector<Conditions> conditions{};
  std::vector<Passes> passes{};
  std::vector<Row> results{};
  std::vector<Sighting> sightings{};

  void fields(auto& field) {
    field.if_present("version", version);
    field.if_present("gpus", gpus);
    field.if_present("conditions", conditions);
    field.if_present("passes", passes);
    field.if_present("results", results);
    field.if_present("sightings", sightings);
  }
};

// The rest of the program relies on these without asking again.
bool is_well_formed(const Result& result) {
  const std::size_t count = result.subject.gpus.size();
  const std::array fits{count == 0, count == 1, count == 2, count >= 1, count == 1};
  return fits.at(static_cast<std::size_t>(result.subject.kind)) && result.culprit.size() <= 2 &&
         result.subject.nic.empty() == (result.subject.kind != SubjectKind::nic_path) &&
         (result.is_test() ? count > 0 : result.probe.code.has_value());
}

}  // namespace

std::string RecordWriter::write(const Record& record) {
  Piece piece{.sightings = record.sightings};
  if (!std::exchange(begun_, true)) piece.version = record_version;
  const auto places = [&](const std::vector<GpuId>& ids) {
    std::vector<std::size_t> found;
    for (const GpuId& id : ids) {
      found.push_back(static_cast<std::size_t>(std::ranges::find(gpus_, id) - gpus_.begin()));
      if (found.back() == gpus_.size()) piece.gpus.push_back(gpus_.emplace_back(id));
    }
    return found;
  };
  for (const ResultRef& result : record.results) {
    const auto known = std::ranges::find_if(conditions_, [&](const auto& conditions) {
      return conditions == result->conditions || *conditions == *result->conditions;
    });
    const auto place = static_cast<std::size_t>(known - conditions_.begin());
    if (place == conditions_.size())
      piece.conditions.push_back(*conditions_.emplace_back(result->conditions));
    Row row{result->subject.kind, places(result->subject.gpus), places(result->culprit), place,
            *result};
    if (result->probe.passed() && !result->probe.code && !result->figure && !result->collective &&
        !result->errors && result->subject.nic.empty()) {
      add_pass(row, piece.passes);
    } else {
      piece.results.push_back(std::move(row));
    }
  }
  return dump(encode(piece));
}

void RecordReader::read(const nlohmann::json& json, Record& into) {
  if (json.contains("version")) {
    if (const int version = decoded<int>(json["version"]); version > record_version) {
      throw LaterFormat(
          fmt::format("its record has version {}, and this p2pdoctor reads {}: upgrade p2pdoctor",
                      version, record_version));
    }
    *this = {};
  }
  auto piece = decoded<Piece>(json);
  gpus_.insert(gpus_.end(), piece.gpus.begin(), piece.gpus.end());
  for (Conditions& conditions : piece.conditions)
    conditions_.push_back(std::make_shared<const Conditions>(std::move(conditions)));
  const auto ids = [&](const std::vector<std::size_t>& places) {
    std::vector<GpuId> found;
    for (const std::size_t place : places) {
      expect_json(place < gpus_.size(), "a GPU that the record lists");
      found.push_back(gpus_[place]);
    }
    return found;
  };
  const auto add = [&](Row row) {
    expect_json(row.conditions < conditions_.size(), "conditions that the record lists");
    row.result.subject.kind = row.subject;
    row.result.subject.gpus = ids(row.gpus);
    row.result.culprit = ids(row.culprit);
    row.result.conditions = conditions_[row.conditions];
    expect_json(is_well_formed(row.result), "a result that fits its subject");
    into.results.push_back(std::make_shared<const Result>(std::move(row.result)));
  };
  for (Row& row : piece.results) add(std::move(row));
  for (const Passes& passes : piece.passes) {
    for (std::size_t i = 0; i < passes.names.size(); ++i) add(row_of(passes, i));
  }
  into.sightings.insert(into.sightings.end(), piece.sightings.begin(), piece.sightings.end());
}

}  // namespace p2pdoctor::store
