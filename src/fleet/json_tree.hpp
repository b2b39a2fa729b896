#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/json_fields.hpp"

namespace p2pdoctor::fleet {

// Reading asks for some ten thousand keys of a report. This spares comparing most of them.
[[gnu::always_inline]] constexpr std::uint8_t key_hash(std::string_view key) {
  if (key.empty()) return 0;
  const int letters = key.front() * 7 + key[key.size() / 2] * 29 + key.back() * 13;
  return static_cast<std::uint8_t>(static_cast<std::size_t>(letters) + key.size() * 47);
}

// A value in a JsonTree, where all that it holds lies right after it. It answers the part of
// nlohmann's interface that decode() uses.
struct JsonValue {
  enum class Kind : std::uint8_t { null, boolean, natural, negative, real, string, array, object };

  std::string_view name;  // in its object
  std::string_view text;
  std::uint64_t bits = 0;  // a number's or a boolean's; of an object, bit_of() each member's hash
  std::uint32_t span = 1;  // itself and all that it holds
  mutable std::uint32_t after_found = 1;
  std::uint8_t hash = 0;  // of its name
  Kind kind = Kind::null;

  static std::uint64_t bit_of(std::uint8_t hash) { return std::uint64_t{1} << hash % 64; }

  struct Iterator {
    const JsonValue* at;

    bool operator==(const Iterator&) const = default;
    const JsonValue& operator*() const { return *at; }
    const JsonValue* operator->() const { return at; }
    void operator++() { at += at->span; }
  };
  using const_iterator = Iterator;
  [[nodiscard]] Iterator begin() const { return {this + 1}; }
  [[nodiscard]] Iterator end() const { return {this + span}; }

  [[nodiscard, gnu::always_inline]] Iterator find(std::string_view key) const {
    const std::uint8_t wanted = key_hash(key);
    if (!is_object() || (bits & bit_of(wanted)) == 0) return end();
    // Keys are mostly asked for in the order in which they were written.
    Iterator member{this + after_found};
    if (member == end() || !member->is_named(key, wanted)) member = search(key, wanted);
    if (member == end()) return member;
    after_found = static_cast<std::uint32_t>(member.at - this) + member->span;
    return member;
  }
  [[nodiscard]] Iterator search(std::string_view key, std::uint8_t wanted) const {
    Iterator member = begin();
    while (member != end() && !member->is_named(key, wanted)) ++member;
    return member;
  }
  [[nodiscard, gnu::always_inline]] bool is_named(std::string_view key, std::uint8_t wanted) const {
    return hash == wanted && name.size() == key.size() &&
           std::memcmp(name.data(), key.data(), key.size()) == 0;
  }
  [[nodiscard]] bool contains(std::string_view key) const { return find(key) != end(); }
  [[nodiscard]] std::size_t size() const {
    std::size_t count = 0;
    for (Iterator item = begin(); item != end(); ++item) ++count;
    return count;
  }

  [[nodiscard]] const JsonValue& items() const { return *this; }
  [[nodiscard]] std::string key() const { return std::string(name); }
  [[nodiscard]] const JsonValue& value() const { return *this; }

  [[nodiscard]] bool is_null() const { return kind == Kind::null; }
  [[nodiscard]] bool is_boolean() const { return kind == Kind::boolean; }
  [[nodiscard]] bool is_number() const { return is_number_integer() || kind == Kind::real; }
  [[nodiscard]] bool is_string() const { return kind == Kind::string; }
  [[nodiscard]] bool is_array() const { return kind == Kind::array; }
  [[nodiscard]] bool is_object() const { return kind == Kind::object; }
  [[nodiscard]] bool is_number_integer() const {
    return kind == Kind::natural || kind == Kind::negative;
  }

  template <class T>
  [[nodiscard]] T get() const {
    if constexpr (std::is_same_v<T, std::string_view>) {
      return text;
    } else {
      return kind == Kind::real       ? static_cast<T>(std::bit_cast<double>(bits))
             : kind == Kind::negative ? static_cast<T>(static_cast<std::int64_t>(bits))
                                      : static_cast<T>(bits);
    }
  }
};

// A set of keys. Made as a constant, it does not compile if two of them have one hash.
class KeySet {
 public:
  constexpr KeySet() = default;
  constexpr KeySet(const KeySet& others, std::initializer_list<std::string_view> keys)
      : keys_(others.keys_) {
    for (const std::string_view key : keys) {
      if (!std::exchange(keys_[key_hash(key)], key).empty()) throw std::logic_error("same hash");
    }
  }
  [[nodiscard]] bool has(std::string_view key, std::uint8_t hash) const {
    return keys_[hash] == key;
  }

 private:
  std::array<std::string_view, 256> keys_{};
};

// JSON as RapidJSON reads it, in one flat list. All of the text is checked, whatever is kept of it.
// RapidJSON's own tree takes fleet twice as long.
class JsonTree {
 public:
  // Reads the value that the text starts with, but for null members. Throws InputError,
  // also for a byte that is not ASCII.
  JsonTree(const std::string& text, const KeySet& left_out);
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;

  [[nodiscard]] const JsonValue& root() const { return values_.front(); }
  [[nodiscard]] std::size_t length() const { return length_; }     // of that value in the text
  [[nodiscard]] bool has_failure() const { return has_failure_; }  // of a probe, kept or not

 private:
  std::unique_ptr<char[]> strings_;  // the values point into it
  std::vector<JsonValue> values_;
  std::size_t length_ = 0;
  bool has_failure_ = false;
};

}  // namespace p2pdoctor::fleet
