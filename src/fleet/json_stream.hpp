#pragma once

// Two of RapidJSON's points of extension, which let it step over plain text in words. Its own
// vector code waits for alignment, and so gains nothing on a report's short strings.

#include <rapidjson/reader.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace p2pdoctor::fleet {

// To the parser this is a stream that it may write to, but the strings go to another buffer.
struct WordStream : rapidjson::InsituStringStream {
  // The text must end in a zero, and `strings` have room for all of it.
  WordStream(std::string_view text, char* strings)
      : rapidjson::InsituStringStream(const_cast<char*>(text.data())), end(src_ + text.size()) {
    dst_ = strings;
  }
  [[nodiscard]] char* PutBegin() const { return dst_; }

  // Up to a quote, a backslash or a byte that is not printable ASCII.
  void copy_plain_words() {
    static_assert(std::endian::native == std::endian::little);
    constexpr std::uint64_t ones = 0x0101010101010101;
    for (std::uint64_t word = 0; end - src_ >= 8; src_ += 8, dst_ += 8) {
      std::memcpy(&word, src_, 8);
      std::memcpy(dst_, &word, 8);
      // The first two and the control characters borrow. What is past '~' carries.
      const std::uint64_t borrows =
          ((word ^ 2 * ones) - 0x21 * ones) | ((word ^ '\\' * ones) - ones);
      if (const std::uint64_t stops = (borrows | (word + ones) | word) & 0x80 * ones) {
        const int plain = std::countr_zero(stops) >> 3;
        src_ += plain;
        dst_ += plain;
        return;
      }
    }
  }

  const char* end;
};

[[gnu::always_inline]] inline void SkipWhitespace(WordStream& stream) {
  char* next = stream.src_;
  if (*next > ' ') return;
  if (*next == '\n') {
    for (++next; stream.end - next >= 4 && std::memcmp(next, "    ", 4) == 0;) next += 4;
  }
  while (*next == ' ' || *next == '\n' || *next == '\r' || *next == '\t') ++next;
  stream.src_ = next;
}

// The parser calls this for a character in a string that is no quote, escape or control character.
struct PlainAscii : rapidjson::UTF8<> {
  static bool Validate(auto& stream, auto& same) {
    if (static_cast<unsigned char>(stream.Peek()) > '~') return false;
    same.Put(stream.Take());
    if constexpr (requires { same.dst_; }) stream.copy_plain_words();
    return true;
  }
};

}  // namespace p2pdoctor::fleet

template <>
struct rapidjson::StreamTraits<p2pdoctor::fleet::WordStream> {
  enum { copyOptimization = 1 };
};
