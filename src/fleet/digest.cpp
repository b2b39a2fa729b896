#include "fleet/digest.hpp"

#include <fmt/format.h>
#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include "model/report/json_report.hpp"

namespace p2pdoctor::fleet {
namespace {

// Probes that passed or were skipped change no node's state.
bool all_passed(const rapidjson::Value& probes) {
  return probes.IsArray() && std::all_of(probes.Begin(), probes.End(), [](const auto& probe) {
           if (!probe.IsObject()) return false;
           const auto result = probe.FindMember("result");
           return result != probe.MemberEnd() &&
                  (result->value == "pass" || result->value == "skipped");
         });
}

// RapidJSON's value, with the part of nlohmann's interface that decode() uses.
struct Value {
  using const_iterator = Value;
  const rapidjson::Value* at = nullptr;

  bool operator==(const Value&) const = default;
  const Value& operator*() const { return *this; }
  const Value* operator->() const { return this; }
  void operator++() { ++at; }
  [[nodiscard]] Value begin() const { return {at->Begin()}; }
  [[nodiscard]] Value end() const { return {at->IsArray() ? at->End() : nullptr}; }
  [[nodiscard]] std::size_t size() const { return at->Size(); }

  [[nodiscard, gnu::always_inline]] Value find(std::string_view key) const {
    // No comparison reads these, and they are most of a report.
    const bool unread = key == "sources" || key == "peers" || key == "bars" || key == "history" ||
                        key == "gids" || key == "tested_at" || key == "spread" || key == "share";
    if (unread || !at->IsObject()) return end();
    for (const auto& member : at->GetObject()) {
      if (Value{&member.name}.get<std::string_view>() != key) continue;
      return key == "probes" && all_passed(member.value) ? end() : Value{&member.value};
    }
    return end();
  }
  [[nodiscard]] bool contains(std::string_view key) const { return find(key) != end(); }
  [[nodiscard]] std::vector<std::pair<std::string, Value>> items() const {
    std::vector<std::pair<std::string, Value>> all;
    for (const auto& member : at->GetObject())
      all.emplace_back(member.name.GetString(), Value{&member.value});
    return all;
  }

  [[nodiscard]] bool is_null() const { return at->IsNull(); }
  [[nodiscard]] bool is_boolean() const { return at->IsBool(); }
  [[nodiscard]] bool is_number() const { return at->IsNumber(); }
  [[nodiscard]] bool is_number_integer() const { return at->IsInt64() || at->IsUint64(); }
  [[nodiscard]] bool is_string() const { return at->IsString(); }
  [[nodiscard]] bool is_array() const { return at->IsArray(); }
  [[nodiscard]] bool is_object() const { return at->IsObject(); }

  template <class T>
  [[nodiscard]] T get() const {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return {at->GetString(), at->GetStringLength()};
    } else {
      return at->IsBool()     ? static_cast<T>(at->GetBool())
             : at->IsInt64()  ? static_cast<T>(at->GetInt64())
             : at->IsUint64() ? static_cast<T>(at->GetUint64())
                              : static_cast<T>(at->GetDouble());
    }
  }
};

}  // namespace

Digest digest_of(const std::string& text, const Inspection& inspect) {
  thread_local std::string scratch;
  thread_local std::vector<char> pool(std::size_t{1} << 19);
  scratch = text;
  rapidjson::MemoryPoolAllocator<> allocator(pool.data(), pool.size());
  rapidjson::Document document(&allocator);
  // Checking UTF-8 and limiting recursion are slow, and our own reports need neither.
  unsigned char bits = 0;
  unsigned brackets = 0;
  for (const char c : text) {
    bits |= static_cast<unsigned char>(c);
    brackets += (c | 0x20) == '{' ? 1U : 0U;
  }
  if (bits < 0x80 && brackets < 10000) {
    document.ParseInsitu(scratch.data());
  } else {
    document.ParseInsitu<rapidjson::kParseValidateEncodingFlag | rapidjson::kParseIterativeFlag>(
        scratch.data());
  }
  if (document.HasParseError() || text.find('\0') != std::string::npos) {
    const std::size_t from = std::max<std::size_t>(document.GetErrorOffset(), 20) - 20;
    throw InputError(fmt::format("the JSON is damaged near '{}': {}",
                                 printable(text.substr(from, 30)),
                                 rapidjson::GetParseError_En(document.GetParseError())));
  }
  const Value root{&document};
  Report report = decoded_report(root);
  Digest digest{.node = node_of(report),
                .measurements = {},
                .has_end = root.contains("earlier_runs") && root.contains("verdict")};
  if (inspect) inspect(report, digest.node);
  digest.measurements = measurements_of(report.machine);
  return digest;
}

}  // namespace p2pdoctor::fleet
