// GPU models and driver versions that people name in sentences. They fill gaps, and no more.

#include <cctype>

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool is_sentence(std::string_view text) {
  const auto symbols = std::ranges::count_if(
      text, [](char c) { return c == '/' || c == '=' || c == '_' || c == '|' || c == '['; });
  return text.size() < 2000 && static_cast<std::size_t>(symbols) * 25 <= text.size();
}

int quantity_from(const std::string& word) {
  const std::map<std::string, int> words{{"dual", 2}, {"two", 2},  {"both", 2}, {"three", 3},
                                         {"four", 4}, {"quad", 4}, {"six", 6},  {"eight", 8}};
  if (words.contains(word)) return words.at(word);
  return static_cast<int>(std::clamp(leading_number(word).value_or(1), 1.0, 16.0));
}

bool read_models(const Line& line, Notes& notes) {
  static const Pattern model(
      R"((?i)(?:\b(dual|two|both|three|four|quad|six|eight|\d{1,2})(?: ?x ?| )(?:nvidia )?(?:geforce |tesla )?|\b))"
      R"(((?:RTX|GTX) ?(?:PRO )?A?\d{3,4}(?: ?Ti| SUPER| Ada)?|[2-5]0[5-9]0(?: ?Ti)?|[ABHVP][128]00|A6000|L40S?|K[248]0)(?:s|'s)?\b)");
  std::string quantity;
  std::string name;
  bool found = false;
  for (std::string_view rest = line.text; model.take(rest, quantity, name);) {
    const bool bare_number = std::isdigit(static_cast<unsigned char>(name.front())) != 0;
    // A number alone is a card only beside a quantity, or once such a card has been named.
    std::erase(name, ' ');
    std::ranges::transform(name, name.begin(), [](char c) {
      return static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    });
    if (bare_number) name.insert(0, "RTX");
    if (name.starts_with("RTX") || name.starts_with("GTX")) name.insert(3, " ");
    if ((bare_number && quantity.empty() && !notes.models_in_prose.contains(name)) ||
        notes.models_in_prose.size() > 200)
      continue;
    ProseMention& mention = notes.models_in_prose[name];
    if (mention.count++ == 0) mention.first = line.evidence();
    if (mention.quantity == 1) mention.quantity = quantity_from(lower(quantity));
    found = true;
  }
  return found;
}

bool read_driver(const Line& line, Notes& notes) {
  static const Pattern after(
      R"((?i)driver[^.\d]{0,25}?\bv?([3-6]\d\d(?:\.\d{2,3}(?:\.\d\d)?)?)\b)");
  static const Pattern before(R"((?i)\b([3-6]\d\d\.\d{2,3}(?:\.\d\d)?)\b[^.\d]{0,25}driver)");
  std::string version;
  if (!before.find(line.text, version) && !after.find(line.text, version)) return false;
  // A whole version says more than a branch does.
  if (contains(version, ".") || !contains(notes.driver_just_mentioned.value_or(""), "."))
    notes.driver_just_mentioned.set(version, line.evidence());
  return true;
}

bool read_prose(Cursor& cursor, Notes& notes) {
  if (!is_sentence(cursor.text())) return false;
  const bool names_a_model = read_models(cursor.line(), notes);
  return read_driver(cursor.line(), notes) || names_a_model;
}

}  // namespace

Format prose() {
  return {
      prose_format,
      R"((?:^|[ (v-])[3-6]\d\d\.\d\d|[Dd]river (?:version |to |is )?v?[3-6]\d\d|(?:[RG]TX|[rg]tx) ?(?:PRO )?A?\d|[ x][2-5]0[5-9]0|(?:^|[ x(])(?:[ABHVP][128]00|A6000|L40|K[248]0))",
      read_prose, true};
}

}  // namespace p2pdoctor::parse
