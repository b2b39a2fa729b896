#include "parse/pattern.hpp"

#include "base/text.hpp"

namespace p2pdoctor::parse {

RE2::Options Patterns::options() {
  RE2::Options options(RE2::Latin1);
  options.set_max_mem(64 << 20);
  return options;
}

std::vector<std::size_t> Patterns::matching(std::string_view text) const {
  std::vector<int> found;
  set_.Match({text.data(), text.size()}, &found);
  std::ranges::sort(found);
  return {found.begin(), found.end()};
}

Evidence Line::evidence() const {
  constexpr std::size_t longest_quote = 300;
  std::string quote;
  for (const auto word : split(text.substr(0, 4 * longest_quote))) {
    if (!quote.empty()) quote += ' ';
    quote += word;
  }
  // Between words, since half a secret would not be known for one.
  if (quote.size() > longest_quote)
    quote = quote.substr(0, quote.rfind(' ', longest_quote) + 1) + "...";
  return {std::string(source), number, printable(quote)};
}

}  // namespace p2pdoctor::parse
