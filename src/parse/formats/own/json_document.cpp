// Our own saved reports, and nvbandwidth's JSON.

#include "base/json_fields.hpp"
#include "model/report/json.hpp"
#include "parse/format.hpp"
#include "parse/nvbandwidth_names.hpp"

namespace p2pdoctor::parse {
namespace {

// The object that starts on this line, with the cursor left on its last. Cut short, it is all there
// is.
std::string gather_object(Cursor& cursor) {
  std::string text;
  JsonDepth depth;
  do {
    const std::size_t end = depth.scan(cursor.text());
    text += cursor.text().substr(0, end);
    text += '\n';
    if (end != std::string_view::npos) break;
  } while (cursor.advance());
  return text;
}

const Json& member(const Json& object, const char* key) {
  static const Json nothing;
  return object.is_object() && object.contains(key) ? object.at(key) : nothing;
}

std::string text_of(const Json& value) {
  return value.is_string()   ? printable(value.get_ref<const std::string&>())
         : value.is_number() ? value.dump()
                             : "";
}

void read_nvbandwidth_json(const Json& root, const Line& start, Notes& notes) {
  notes.begin_test("nvbandwidth");
  const auto quoting = [&](const std::string& text) {
    return Line{text, start.source, start.number};
  };
  if (const std::string version = text_of(member(root, "Driver Version")); !version.empty())
    notes.driver_version(version, quoting(version));
  for (const Json& device : member(root, "GPU Device list"))
    note_nvbandwidth_device(text_of(device), quoting(text_of(device)), notes);
  if (const std::string error = dump(member(root, "error"));
      contains(error, "Invalid value when checking"))
    notes.test_failed(Symptom::corrupt, quoting(error));
  const auto gpus = static_cast<int>(notes.run().by_cuda.size());
  for (const Json& test : member(root, "testcases")) {
    const std::string name = text_of(member(test, "name")).substr(0, 80);
    int row = 0;
    for (const Json& cells : member(test, "bandwidth_matrix")) {
      if (row >= gpus) break;  // two-way cases append further matrices
      int column = 0;
      for (const Json& cell : cells)
        note_nvbandwidth_cell(name, row, column++, text_of(cell),
                              quoting(name + " " + text_of(cell)), notes);
      ++row;
    }
  }
}

bool read_json(Cursor& cursor, Notes& notes) {
  // Ours starts with "schema", or with another of its keys if a tool has sorted them.
  static const Pattern known(
      R"re(^\{? *"(?:schema|nvbandwidth|changes|driver|earlier_runs|findings|gpus|host)" *:)re");
  if (!known.find(cursor.text() == "{" ? cursor.next_text() : cursor.text())) return false;
  Cursor end = cursor;
  const std::string text = gather_object(end);
  if (contains(text.substr(0, 40), "\"nvbandwidth\"")) {
    const Json json = Json::parse(text, nullptr, false);
    if (json.is_discarded()) throw InputError("nvbandwidth's JSON is damaged or cut short");
    read_nvbandwidth_json(member(json, "nvbandwidth"), cursor.line(), notes);
    add_once(notes.recognised, std::string("nvbandwidth"));
  } else if (contains(text, "\"schema\"") &&
             (contains(text, "\"gpus\"") || contains(text, "\"verdict\""))) {
    notes.add_report(report_from_json(text));
  } else {
    return false;  // someone else's, such as a log in JSON lines, which other parsers may read
  }
  cursor = end;
  return true;
}

}  // namespace

Format json_document() { return {"", R"(^\{(?:$| *"))", read_json}; }

}  // namespace p2pdoctor::parse
