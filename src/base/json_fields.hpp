#pragma once

// JSON for any struct with a fields() list. A Fact is written as its bare value, and its evidence
// goes under the same key in a sibling object named "sources".

#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <type_traits>
#include <vector>

#include "base/bus_id.hpp"
#include "base/each_field.hpp"
#include "base/error.hpp"
#include "base/fact.hpp"
#include "base/names.hpp"
#include "base/text.hpp"

namespace p2pdoctor {

using Json = nlohmann::ordered_json;

template <class T>
Json encode(const T& value);

template <class AnyJson, class T>
void decode(const AnyJson& json, T& value);

struct FieldWriter {
  Json object = Json::object();
  Json sources = Json::object();

  template <class T>
  void operator()(const char* key, const T& value) {
    object[key] = encode(value);
  }
  template <class T>
  void operator()(const char* key, const Fact<T>& fact) {
    object[key] = encode(fact.value());
    if (!fact.known()) return;
    // Most live facts have only a source, and reports hold hundreds of them.
    const Evidence& from = fact.evidence();
    sources[key] = from.line || !from.text.empty() ? encode(from) : Json(from.source);
  }
  template <class T>
  void if_present(const char* key, const T& value) {
    Json json = encode(value);
    if (!json.empty() && json != false) object[key] = std::move(json);
  }
};

template <class AnyJson>
struct FieldReader {
  const AnyJson& object;
  const typename AnyJson::const_iterator sources = object.find(std::string_view("sources"));

  // The search is inlined, which is much quicker for a constant key.
  template <class T>
  [[gnu::always_inline]] void operator()(std::string_view key, T& value) {
    const auto found = object.find(key);
    if (found != object.end() && !found->is_null()) read(key, *found, value);
  }
  template <class T>
  [[gnu::always_inline]] void if_present(std::string_view key, T& value) {
    (*this)(key, value);
  }

  template <class T>
  void read(std::string_view key, const AnyJson& json, T& value) {
    try {
      decode(json, value);
    } catch (const LaterFormat&) {
      throw;
    } catch (const InputError& error) {
      throw InputError(std::string(key) + ": " + error.what());
    }
  }
  template <class T>
  void read(std::string_view key, const AnyJson& json, Fact<T>& fact) {
    std::optional<T> value;
    read(key, json, value);
    if (!value) return;
    Evidence from{"saved report"};
    if (sources != object.end()) {
      const auto entry = sources->find(key);
      if (entry != sources->end())
        entry->is_string() ? decode(*entry, from.source) : decode(*entry, from);
    }
    fact.set(std::move(*value), std::move(from));
  }
};

template <class T>
Json encode(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return value.empty() ? Json() : Json(value);
  } else if constexpr (std::is_arithmetic_v<T> || is_a<T, std::map>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, BusId>) {
    return value.text();
  } else if constexpr (is_a<T, std::optional>) {
    return value ? encode(*value) : Json();
  } else if constexpr (is_a<T, std::vector>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(encode(item));
    return array;
  } else {
    FieldWriter writer;
    const_cast<T&>(value).fields(writer);  // the writer only reads
    if (!writer.sources.empty()) writer.object["sources"] = std::move(writer.sources);
    return std::move(writer.object);
  }
}

inline void expect_json(bool holds, const char* what) {
  if (!holds) throw InputError(std::string("expected ") + what);
}

template <class AnyJson, class T>
void decode_number(const AnyJson& json, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    expect_json(json.is_boolean(), "true or false");
  } else if constexpr (std::is_integral_v<T>) {
    // Half the range, so that sums of what was read cannot overflow.
    const double most =
        std::is_signed_v<T> ? static_cast<double>(std::numeric_limits<T>::max()) / 2 : 2e19;
    expect_json(json.is_number_integer() && std::abs(json.template get<double>()) <= most,
                "a whole number in range");
  } else {
    expect_json(json.is_number(), "a number");
  }
  value = json.template get<T>();
}

template <class AnyJson, class T>
void decode(const AnyJson& json, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    expect_json(json.is_string(), "text");
    value = json.template get<std::string_view>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    decode_number(json, value);
  } else if constexpr (std::is_enum_v<T>) {
    expect_json(json.is_string(), "one of the documented words");
    const auto word = json.template get<std::string_view>();
    if (!enum_from<T>(word))
      throw LaterFormat("it has the word '" + printable(word.substr(0, 80)) +
                        "', which this release does not know: upgrade p2pdoctor");
    value = *enum_from<T>(word);
  } else if constexpr (std::is_same_v<T, BusId>) {
    const auto id =
        json.is_string() ? BusId::parse(json.template get<std::string_view>()) : std::nullopt;
    expect_json(id.has_value(), "a PCI address");
    value = *id;
  } else if constexpr (is_a<T, std::optional>) {
    json.is_null() ? value.reset() : decode(json, value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    expect_json(json.is_array(), "a list");
    value.clear();
    value.reserve(json.size());
    for (const AnyJson& item : json) decode(item, value.emplace_back());
  } else if constexpr (is_a<T, std::map>) {
    expect_json(json.is_object(), "an object");
    for (const auto& item : json.items()) decode(item.value(), value[item.key()]);
  } else {
    expect_json(json.is_object(), "an object");
    FieldReader<AnyJson> reader{json};
    value.fields(reader);
  }
}

template <class T, class AnyJson>
T decoded(const AnyJson& json) {
  T value{};
  decode(json, value);
  return value;
}

// Logs and file names are not always UTF-8, and must not cost the user a report. The result is
// ASCII, so that it survives any paste.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

}  // namespace p2pdoctor
