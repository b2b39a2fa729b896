// Prints the report's JSON Schema, from the same field lists that write the report.
// Usage: build/tests/write_schema > docs/report.schema.json

#include <cstdio>

#include "base/json_fields.hpp"
#include "model/report/report.hpp"

namespace p2pdoctor {
namespace {

Json definitions = Json::object();

template <class T>
Json schema_of(const char* key);

Json or_null(Json schema) {
  if (schema.contains("enum")) {
    schema["enum"].push_back(nullptr);
  } else if (schema.contains("$ref")) {
    schema = {{"anyOf", {schema, {{"type", "null"}}}}};
  } else if (schema["type"].is_string()) {
    schema["type"] = Json::array({schema["type"], "null"});
  }
  return schema;
}

struct SchemaWriter {
  Json schema = {{"type", "object"}, {"required", Json::array()}, {"properties", Json::object()}};

  template <class T>
  void if_present(const char* key, T& /*field*/) {
    schema["properties"][key] = schema_of<T>(key);
  }
  template <class T>
  void operator()(const char* key, T& field) {
    if_present(key, field);
    schema["required"].push_back(key);
  }
  template <class T>
  void operator()(const char* key, Fact<T>& /*fact*/) {
    std::optional<T> value;
    (*this)(key, value);
    schema["properties"]["sources"] = {{"$ref", "#/$defs/sources"}};
  }
};

template <class T>
Json object_schema() {
  SchemaWriter writer;
  T().fields(writer);
  return writer.schema;
}

template <class T>
Json schema_of(const char* key) {
  if constexpr (std::is_same_v<T, std::string>) {
    return or_null({{"type", "string"}});
  } else if constexpr (std::is_arithmetic_v<T>) {
    return {{"type", std::is_same_v<T, bool> ? "boolean"
                     : std::is_integral_v<T> ? "integer"
                                             : "number"}};
  } else if constexpr (std::is_enum_v<T>) {
    return {{"enum", enum_names(T{})}};
  } else if constexpr (std::is_same_v<T, BusId>) {
    return {{"type", "string"}, {"pattern", "^[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\\.[0-7]$"}};
  } else if constexpr (is_a<T, std::optional>) {
    return or_null(schema_of<typename T::value_type>(key));
  } else if constexpr (is_a<T, std::vector>) {
    return {{"type", "array"}, {"items", schema_of<typename T::value_type>(key)}};
  } else if constexpr (is_a<T, std::map>) {
    return {{"type", "object"}, {"additionalProperties", {{"type", "string"}}}};
  } else {
    // A definition is named after the first key that uses it.
    static std::string name;
    if (name.empty()) {
      name = std::is_same_v<T, Pair> ? "pair" : key;
      Json schema = object_schema<T>();
      definitions[name] = std::move(schema);
    }
    return {{"$ref", "#/$defs/" + name}};
  }
}

Json report_schema_document() {
  const Json evidence = schema_of<Evidence>("evidence");
  definitions["sources"] = {
      {"type", "object"}, {"additionalProperties", {{"anyOf", {{{"type", "string"}}, evidence}}}}};
  Json document = {
      {"$schema", "https://json-schema.org/draft/2020-12/schema"},
      {"title", "p2pdoctor report"},
      {"description", "The fields are explained in formats.md. Later releases may add keys."}};
  document.update(object_schema<Report>());
  document["properties"]["schema"] = {{"const", report_schema}};
  document["$defs"] = definitions;
  return document;
}

}  // namespace
}  // namespace p2pdoctor

int main() { std::puts(p2pdoctor::report_schema_document().dump(1).c_str()); }
