#include "fleet/json_tree.hpp"

#include <fmt/format.h>
#include <rapidjson/error/en.h>

#include <array>

#include "fleet/json_stream.hpp"
#include "model/json.hpp"

namespace p2pdoctor::fleet {
namespace {

class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  TreeBuilder(std::vector<JsonValue>& values, const KeySet& left_out)
      : values_(values), left_out_(left_out) {}

  bool saw_failure = false;

  bool Key(const char* text, unsigned length, bool /*copy*/) {
    name_ = {text, length};
    if (depth_ > skipping_at_) return true;
    hash_ = key_hash(name_);
    skipping_at_ = left_out_.has(name_, hash_) ? depth_ : never;
    return true;
  }
  bool Null() { return (depth_ > 0 && !skips() && parent().is_object()) || add(Kind::null, {}); }
  bool Bool(bool value) { return add(Kind::boolean, value ? "true" : "false"); }
  bool RawNumber(const char* text, unsigned length, bool /*copy*/) {
    return add(Kind::number, {text, length});
  }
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

  [[gnu::always_inline]] bool add(Kind kind, std::string_view text) {
    if (skips()) return true;
    if (depth_ > 0) parent().member_bits |= JsonValue::bit_of(hash_);
    JsonValue& value = values_.emplace_back();
    value.name = std::exchange(name_, {});
    value.text = text;
    value.hash = hash_;
    value.kind = kind;
    return true;
  }
  // Refusing here also bounds the parser's recursion.
  bool open(Kind kind) {
    if (depth_ == open_.size()) return false;
    open_[depth_] = values_.size();
    add(kind, {});
    ++depth_;
    return true;
  }
  bool close() {
    if (depth_ == skipping_at_) skipping_at_ = never;
    if (!skips()) parent().span = static_cast<std::uint32_t>(values_.size() - open_[depth_ - 1]);
    --depth_;
    name_ = {};
    return true;
  }

  std::vector<JsonValue>& values_;
  const KeySet& left_out_;
  std::string_view name_;
  std::uint8_t hash_ = 0;
  std::array<std::size_t, max_json_depth> open_{};
  std::size_t depth_ = 0;
  std::size_t skipping_at_ = never;  // the depth of the member that is being left out
};

}  // namespace

JsonTree::JsonTree(std::string_view text, const KeySet& left_out) {
  // Numbers stay text, since most are never asked for, and from_chars rounds them exactly.
  constexpr unsigned flags = rapidjson::kParseInsituFlag | rapidjson::kParseStopWhenDoneFlag |
                             rapidjson::kParseNumbersAsStringsFlag |
                             rapidjson::kParseValidateEncodingFlag;
  text_.reserve(text.size() + PaddedStream::padding);
  text_.append(text).append(PaddedStream::padding, '\0');
  values_.reserve(text.size() / 48);
  TreeBuilder builder(values_, left_out);
  PaddedStream stream(text_.data());
  const rapidjson::ParseResult result =
      rapidjson::GenericReader<InRuns, InRuns>().Parse<flags>(stream, builder);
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
