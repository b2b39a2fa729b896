#include "fleet/json_tree.hpp"

#include <fmt/format.h>
#include <rapidjson/error/en.h>

#include <array>
#include <bit>

#include "fleet/json_stream.hpp"
#include "model/report/json.hpp"

namespace p2pdoctor::fleet {
namespace {

class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  TreeBuilder(std::string_view text, WordStream& stream, std::vector<JsonValue>& values,
              const KeySet& left_out)
      : text_(text), stream_(stream), values_(values), left_out_(left_out) {}

  bool saw_failure = false;

  bool Key(const char* text, unsigned length, bool /*copy*/) {
    name_ = {text, length};
    if (depth_ > skipping_at_) return true;
    hash_ = key_hash(name_);
    skipping_at_ = left_out_.has(name_, hash_) ? depth_ : never;
    return true;
  }
  bool Null() { return (depth_ > 0 && !skips() && parent().is_object()) || add(Kind::null, {}); }
  bool Bool(bool value) { return add(Kind::boolean, {}, value ? 1 : 0); }
  bool Int(int value) { return Int64(value); }
  bool Uint(unsigned value) { return Uint64(value); }
  bool Int64(std::int64_t value) {
    return add(Kind::negative, {}, static_cast<std::uint64_t>(value));
  }
  bool Uint64(std::uint64_t value) { return add(Kind::natural, {}, value); }
  bool Double(double value) { return add(Kind::real, {}, std::bit_cast<std::uint64_t>(value)); }
  bool String(const char* text, unsigned length, bool /*copy*/) {
    const std::string_view word(text, length);
    // Probes that passed or were skipped change no node's state. Any other word might.
    if (name_ == "result" && word != "pass" && word != "skipped") saw_failure = true;
    return add(Kind::string, word);
  }
  bool StartObject() { return open(Kind::object); }
  bool StartArray() { return open(Kind::array); }
  bool EndObject(unsigned /*count*/) { return close(); }
  bool EndArray(unsigned /*count*/) { return close(); }

 private:
  using Kind = JsonValue::Kind;

  static constexpr std::size_t never = max_json_depth + 1;

  [[nodiscard]] bool skips() const { return depth_ >= skipping_at_; }
  JsonValue& parent() { return values_[open_[depth_ - 1]]; }

  [[gnu::always_inline]] bool add(Kind kind, std::string_view text, std::uint64_t bits = 0) {
    if (skips()) return true;
    if (depth_ > 0) parent().bits |= JsonValue::bit_of(hash_);
    values_.push_back({.name = std::exchange(name_, {}),
                       .text = text,
                       .bits = bits,
                       .hash = hash_,
                       .kind = kind});
    return true;
  }
  // Refusing here also bounds the parser's recursion.
  bool open(Kind kind) {
    if (depth_ == open_.size()) return false;
    if (depth_ == skipping_at_) pass_over_repeat();
    open_[depth_] = values_.size();
    add(kind, {});
    ++depth_;
    return true;
  }
  bool close() {
    if (depth_ == skipping_at_) skipping_at_ = never;
    if (!skips()) parent().span = static_cast<std::uint32_t>(values_.size() - open_[depth_ - 1]);
    if (--depth_ == skipping_at_)
      checked_[hash_] = text_.substr(left_out_from_, stream_.Tell() - left_out_from_);
    name_ = {};
    return true;
  }

  // Half of a report is the same probes and sources, pair after pair. What equals text that the
  // parser has checked is sound, so the parser is shown only its brackets.
  void pass_over_repeat() {
    left_out_from_ = stream_.Tell() - 1;
    const std::string_view before = checked_[hash_];
    if (before.empty() || !text_.substr(left_out_from_).starts_with(before)) return;
    stream_.src_ += before.size() - 2;
  }

  std::string_view text_;
  WordStream& stream_;
  std::vector<JsonValue>& values_;
  const KeySet& left_out_;
  std::string_view name_;
  std::uint8_t hash_ = 0;
  std::array<std::size_t, max_json_depth> open_{};
  std::size_t depth_ = 0;
  std::size_t skipping_at_ = never;              // the depth of the member that is being left out
  std::size_t left_out_from_ = 0;                // and where its value opens
  std::array<std::string_view, 256> checked_{};  // the last value left out, by its key's hash
};

}  // namespace

JsonTree::JsonTree(const std::string& text, const KeySet& left_out) {
  constexpr unsigned flags = rapidjson::kParseInsituFlag | rapidjson::kParseStopWhenDoneFlag |
                             rapidjson::kParseValidateEncodingFlag;
  strings_ = std::make_unique_for_overwrite<char[]>(text.size());
  values_.reserve(std::min<std::size_t>(text.size() / 16, 4096));
  WordStream stream(text, strings_.get());
  TreeBuilder builder(text, stream, values_, left_out);
  const rapidjson::ParseResult result =
      rapidjson::GenericReader<PlainAscii, PlainAscii>().Parse<flags>(stream, builder);
  if (result.Code() == rapidjson::kParseErrorTermination)
    throw InputError(fmt::format("JSON nested more than {} deep", max_json_depth));
  if (result.IsError()) {
    const std::size_t from = result.Offset() - std::min<std::size_t>(result.Offset(), 20);
    throw InputError(fmt::format("the JSON is damaged near '{}': {}",
                                 printable(text.substr(from, 30)),
                                 rapidjson::GetParseError_En(result.Code())));
  }
  length_ = stream.Tell();
  has_failure_ = builder.saw_failure;
}

}  // namespace p2pdoctor::fleet
