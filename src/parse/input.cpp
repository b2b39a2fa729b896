#include "parse/input.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

#include "model/error.hpp"
#include "model/file.hpp"
#include "model/text.hpp"

namespace p2pdoctor::parse {
namespace {

bool is_plain(char c) { return (c >= ' ' && c <= '~') || c == '\n'; }

// Whole blocks are counted first, which the compiler does with vector instructions.
std::size_t plain_length(std::string_view bytes) {
  constexpr std::size_t block = 64;
  std::size_t length = 0;
  for (; length + block <= bytes.size() && is_plain(bytes[length]); length += block) {
    unsigned char plain = 0;
    for (std::size_t i = 0; i < block; ++i)
      plain = static_cast<unsigned char>(plain + is_plain(bytes[length + i]));
    if (plain < block) break;
  }
  while (length < bytes.size() && is_plain(bytes[length])) ++length;
  return length;
}

}  // namespace

void for_each_block(const std::string& path, const std::function<void(std::string_view)>& use) {
  if (path == "-") ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, 1 << 20);  // a pipe's writer waits less
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? ::gzdopen(::dup(STDIN_FILENO), "rb") : ::gzopen(path.c_str(), "rb"), ::gzclose);
  if (!file) throw InputError(last_system_error());
  std::array<char, 1 << 16> block;
  int got = 0;
  while ((got = ::gzread(file.get(), block.data(), static_cast<unsigned>(block.size()))) > 0)
    use({block.data(), static_cast<std::size_t>(got)});
  int status = Z_OK;
  ::gzerror(file.get(), &status);
  if (status != Z_OK)
    throw InputError(status == Z_ERRNO ? last_system_error()
                                       : "its gzip data is damaged or cut short");
}

bool Cleaner::in_escape_code(char c) {
  const State before = state_;
  if (c == '\033') {
    state_ = State::escape;
  } else if (c == '\n' || before == State::text) {
    state_ = State::text;
    return false;
  } else if (before == State::escape) {
    state_ = c == '['   ? State::control_sequence
             : c == ']' ? State::title
             : c == '(' ? State::escape
                        : State::text;
  } else if (before == State::control_sequence ? c >= '@' : c == '\a') {
    state_ = State::text;
  }
  return true;
}

void Cleaner::add_unusual(char c) {
  if (c == '\0' || in_escape_code(c)) return;
  // A carriage return ends a line, and so does a newline that does not follow one.
  const bool ends_line = (c == '\r' || c == '\n') && !after_return_;
  after_return_ = c == '\r';
  if (ends_line) {
    text_ += '\n';
    line_start_ = text_.size();
  } else if (c == '\t' || (static_cast<unsigned char>(c) >= 0x80 && !text_.ends_with(' '))) {
    text_ += ' ';
  }
}

// Control characters and broken UTF-8, but for what a terminal makes of text.
void Cleaner::mark_noise(std::string_view rest) {
  const auto byte = static_cast<unsigned char>(rest.front());
  if (byte == 0 && rest.size() > 2 && rest[1] != 0 && rest[2] == 0) {
    marks_ = false;  // UTF-16, in which any byte may stand
    return;
  }
  const bool continues = (byte & 0xc0) == 0x80;
  const bool leads = byte >= 0xc2 && byte <= 0xf4;
  const bool is_text = leads || is_plain(rest.front()) || contains("\t\r\033", rest.substr(0, 1));
  if (owed_ > 0 ? !continues : !is_text) text_ += noise_mark;
  owed_ = leads ? std::countl_one(byte) - 1 : continues ? std::max(owed_ - 1, 0) : 0;
}

void Cleaner::add(std::string_view bytes) {
  bytes_seen_ += bytes.size();
  if (bytes_seen_ > max_input_bytes)
    throw InputError(fmt::format("more than {} unpacked", size_text(max_input_bytes)));
  while (!bytes.empty()) {
    if (marks_ && state_ == State::text) mark_noise(bytes);
    const bool pending = state_ != State::text || (after_return_ && bytes.front() == '\n');
    const std::size_t plain = pending ? 0 : plain_length(bytes);
    if (plain > 0) {
      if (const auto newline = bytes.rfind('\n', plain - 1); newline != std::string_view::npos)
        line_start_ = text_.size() + newline + 1;
      text_ += bytes.substr(0, plain);
      after_return_ = false;
    } else {
      add_unusual(bytes.front());
    }
    bytes.remove_prefix(std::max<std::size_t>(plain, 1));
    if (text_.size() - line_start_ > max_line_bytes)
      throw InputError(fmt::format("a line is longer than {}", size_text(max_line_bytes)));
  }
}

std::string Cleaner::take() {
  line_start_ = bytes_seen_ = 0;
  after_return_ = false;
  return std::exchange(text_, {});
}

std::string Cleaner::take_lines() {
  constexpr std::size_t very_long = 1 << 20;
  const std::size_t length = text_.size() - line_start_ < very_long ? line_start_ : text_.size();
  std::string lines = std::exchange(text_, text_.substr(length));
  lines.resize(length);
  line_start_ = bytes_seen_ = 0;
  return lines;
}

void read_input(const std::string& path,
                const std::function<std::size_t(std::string_view, std::size_t)>& use) {
  constexpr std::size_t look_ahead = std::size_t{32} << 20;  // the largest saved report
  std::error_code not_a_file;
  if (const auto size = std::filesystem::file_size(path, not_a_file);
      !not_a_file && size > max_input_bytes)
    throw InputError(fmt::format("more than {}", size_text(max_input_bytes)));
  Cleaner cleaner;
  cleaner.reserve(2 * look_ahead + 2 * max_line_bytes);  // untouched pages cost nothing
  bool first = true;
  for_each_block(path, [&](std::string_view bytes) {
    constexpr std::size_t tar_magic = 257;
    if (std::exchange(first, false) &&
        bytes.substr(std::min(tar_magic, bytes.size())).starts_with("ustar"))
      throw InputError("it is a tar archive; unpack it, and give the files in it");
    cleaner.add(bytes);
    if (cleaner.whole_lines().size() > 2 * look_ahead)
      cleaner.drop(use(cleaner.whole_lines(), look_ahead));
  });
  use(cleaner.take(), 0);
}

}  // namespace p2pdoctor::parse
