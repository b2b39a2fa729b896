#include "parse/pattern.hpp"

#include "model/text.hpp"

namespace p2pdoctor::parse {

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
