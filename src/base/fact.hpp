#pragma once

#include <optional>
#include <string>
#include <utility>

namespace p2pdoctor {

// Where something was learnt: a sysfs file, a driver call or a line of input.
struct Evidence {
  std::string source{};
  std::optional<int> line{};
  std::string text{};

  bool operator==(const Evidence&) const = default;

  // Every stored struct lists its fields once; JSON input, output and the schema follow from that.
  void fields(auto& field) {
    field("source", source);
    field("line", line);
    field("text", text);
  }
};

// A value with its provenance, or unknown. It does not convert to bool: unknown is never "no".
template <class T>
class Fact {
 public:
  void set(T value, Evidence from) {
    value_ = std::move(value);
    evidence_ = std::move(from);
  }
  void set_if_unknown(T value, Evidence from) {
    if (!known()) set(std::move(value), std::move(from));
  }
  void fill_from(const Fact& other) {
    if (!known()) *this = other;
  }

  // Hands its value and then its evidence to `change`.
  void edit(const auto& change) {
    if (!value_) return;
    change(*value_);
    change(evidence_);
  }

  [[nodiscard]] bool known() const { return value_.has_value(); }
  [[nodiscard]] bool is(const T& value) const { return value_ == value; }
  [[nodiscard]] const T& operator*() const { return value_.value(); }
  [[nodiscard]] T value_or(T fallback) const { return value_.value_or(std::move(fallback)); }
  [[nodiscard]] const std::optional<T>& value() const { return value_; }
  [[nodiscard]] const Evidence& evidence() const { return evidence_; }

 private:
  std::optional<T> value_;
  Evidence evidence_;
};

}  // namespace p2pdoctor
