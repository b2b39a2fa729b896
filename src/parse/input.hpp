#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace p2pdoctor::parse {

constexpr std::size_t max_input_bytes = std::size_t{256} << 20;  // unpacked
constexpr std::size_t max_line_bytes = std::size_t{16} << 20;

// Stands for a byte that has no place in text. JSON allows it nowhere.
constexpr char noise_mark = '\001';

// Turns bytes, as people save and paste them, into plain ASCII lines in one pass. Everything that
// we match is ASCII, so UTF-16 and no-break spaces need no decoding: the other bytes just go.
class Cleaner {
 public:
  enum class Noise { drop, mark };
  explicit Cleaner(Noise noise = Noise::drop) : marks_(noise == Noise::mark) {}

  void add(std::string_view bytes);  // throws InputError past a limit
  // The whole lines so far, and a very long unfinished one. The limits then count afresh.
  std::string take_lines();
  std::string take();  // all of it

  [[nodiscard]] std::string_view whole_lines() const { return {text_.data(), line_start_}; }
  void reserve(std::size_t bytes) { text_.reserve(bytes); }
  void drop(std::size_t bytes) {
    text_.erase(0, bytes);
    line_start_ -= bytes;
  }

 private:
  enum class State { text, escape, control_sequence, title };
  bool in_escape_code(char c);
  void add_unusual(char c);
  void mark_noise(std::string_view rest);

  std::string text_;
  State state_ = State::text;
  std::size_t bytes_seen_ = 0;
  std::size_t line_start_ = 0;
  bool after_return_ = false;
  bool marks_;
  int owed_ = 0;  // bytes, to a UTF-8 character
};

// Gives `use` the cleaned text of a plain or gzipped file; "-" is standard input. A long text comes
// in parts: `use` leaves at least `keep` bytes, which it may look ahead in, and returns how many it
// took. Throws InputError.
void read_input(const std::string& path,
                const std::function<std::size_t(std::string_view text, std::size_t keep)>& use);

// The same file's bytes, of any length, unpacked but not cleaned.
void for_each_block(const std::string& path, const std::function<void(std::string_view)>& use);

}  // namespace p2pdoctor::parse
