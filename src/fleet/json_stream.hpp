#pragma once

// Two of RapidJSON's points of extension, which let it step over plain text eight bytes at a time.
// Its own vector code waits for alignment, and so gains nothing on a report's short strings.

#include <rapidjson/reader.h>

#include <bit>
#include <cstdint>
#include <cstring>

namespace p2pdoctor::fleet {

// Its text must end in this many zeros.
struct PaddedStream : rapidjson::InsituStringStream {
  static constexpr std::size_t padding = sizeof(std::uint64_t);
  static constexpr std::uint64_t ones = 0x0101010101010101;
  using rapidjson::InsituStringStream::InsituStringStream;

  // Steps to the first byte in which `stops` sets a bit.
  void skip_to(auto stops) {
    static_assert(std::endian::native == std::endian::little);
    for (std::uint64_t word = 0;; src_ += padding) {
      std::memcpy(&word, src_, padding);
      if (const std::uint64_t found = stops(word)) {
        src_ += std::countr_zero(found) / 8;
        return;
      }
    }
  }
};

[[gnu::noinline]] inline void skip_lines(PaddedStream& stream) {
  for (char c = stream.Peek(); c == '\n' || c == ' ' || c == '\r' || c == '\t'; c = stream.Peek()) {
    stream.Take();
    stream.skip_to([](std::uint64_t word) { return word ^ ' ' * PaddedStream::ones; });
  }
}

[[gnu::always_inline]] inline void SkipWhitespace(PaddedStream& stream) {
  if (stream.Peek() == ' ') stream.Take();
  if (stream.Peek() <= ' ') skip_lines(stream);
}

// The parser calls this for a character in a string that is no quote, escape or control character.
struct InRuns : rapidjson::UTF8<> {
  static bool Validate(auto& stream, auto& same) {
    same.Put(stream.Take());
    if constexpr (requires { same.dst_; }) {
      if (stream.src_ != stream.dst_) return true;  // after an escape, the rest must move
      stream.skip_to([](std::uint64_t word) {
        constexpr std::uint64_t ones = PaddedStream::ones;
        // The bytes that borrow: a control character, a quote or a backslash.
        const std::uint64_t borrows =
            ((word ^ 2 * ones) - 0x21 * ones) | ((word ^ '\\' * ones) - ones);
        return borrows & ~word & 0x80 * ones;
      });
      stream.dst_ = stream.src_;
    }
    return true;
  }
};

}  // namespace p2pdoctor::fleet

template <>
struct rapidjson::StreamTraits<p2pdoctor::fleet::PaddedStream> {
  enum { copyOptimization = 1 };
};
