#include "parse/input.hpp"

#include <fcntl.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/stringbuffer.h>
#include <re2/re2.h>
#include <unistd.h>
#include <zlib.h>

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <filesystem>
#include <memory>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "parse/json_lines.hpp"

namespace p2pdoctor::parse {
namespace {

// Read as text, these would seem to show no failure.
constexpr auto packings = std::to_array<std::tuple<const char*, std::size_t, std::string_view>>(
    {{"a tar", 257, "ustar"},
     {"an xz", 0, "\xfd\x37zXZ"},
     {"a zstd", 0, "\x28\xb5\x2f\xfd"},
     {"a bzip2", 4, "1AY&SY"},
     {"a zip", 0, "PK\x03\x04"},
     {"a 7z", 0, "7z\xbc\xaf"},
     {"an lz4", 0, "\x04\x22\x4d\x18"}});

// A file's unpacked bytes, with the names that RapidJSON's streams ask for.
class Bytes {
 public:
  using Ch = char;

  explicit Bytes(const std::string& path)
      : file_(path == "-" ? ::gzdopen(::dup(STDIN_FILENO), "rb") : ::gzopen(path.c_str(), "rb"),
              ::gzclose) {
    if (!file_) throw InputError(last_system_error());
    if (path == "-") ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, 1 << 20);  // a pipe's writer waits less
    refill();
    for (const auto& [name, at, magic] : packings) {
      if (left_.substr(std::min(at, left_.size())).starts_with(magic))
        throw InputError(
            fmt::format("it is {} archive; unpack it, and give the files in it", name));
    }
  }

  [[nodiscard]] const char* Peek4() const { return left_.size() < 4 ? nullptr : left_.data(); }
  char Take() {
    if (left_.empty() && !refill()) return '\0';
    return std::exchange(left_, left_.substr(1)).front();
  }
  std::string_view take_block() {
    if (left_.empty()) refill();
    return std::exchange(left_, {});
  }
  [[nodiscard]] bool ended() const { return ended_; }

 private:
  bool refill() {
    const int got = ::gzread(file_.get(), block_.data(), static_cast<unsigned>(block_.size()));
    int status = Z_OK;
    ::gzerror(file_.get(), &status);
    if (got <= 0 && status != Z_OK)
      throw InputError(status == Z_ERRNO ? last_system_error()
                                         : "its gzip data is damaged or cut short");
    left_ = {block_.data(), static_cast<std::size_t>(std::max(got, 0))};
    ended_ = got <= 0;
    return !ended_;
  }

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::array<char, 1 << 16> block_;
  std::string_view left_;
  bool ended_ = false;
};

}  // namespace

std::string plain_text(std::string text) {
  static const RE2 escape_code(R"(\x1b(?:\[[^\n@-~]*[@-~]|\][^\n\a]*\a?|\(?.))", RE2::Latin1);
  static const RE2 other_space(R"(\xc2\xa0|\xe2\x80[\x80-\x8b\xaf]|\xef\xbb\xbf)", RE2::Latin1);
  static const RE2 line_end(R"(\r+\n?)", RE2::Latin1);
  if (contains(text, "\033")) RE2::GlobalReplace(&text, escape_code, "");
  if (contains(text, "\r")) RE2::GlobalReplace(&text, line_end, "\n");
  if (contains(text, "\t")) std::ranges::replace(text, '\t', ' ');
  if (contains(text, "\xc2") || contains(text, "\xe2") || contains(text, "\xef"))
    RE2::GlobalReplace(&text, other_space, " ");
  return text;
}

void for_each_block(const std::string& path, const std::function<void(std::string_view)>& use) {
  constexpr std::size_t very_long = 1 << 20;
  Bytes bytes(path);
  rapidjson::AutoUTFInputStream<unsigned, Bytes> characters(bytes);
  const bool is_utf8 = characters.GetType() == rapidjson::kUTF8;
  std::string text(is_utf8 && !bytes.ended() ? 1 : 0, static_cast<char>(characters.Peek()));
  while (!bytes.ended()) {
    rapidjson::StringBuffer converted;
    while (!is_utf8 && !bytes.ended() && converted.GetSize() < 1 << 16)
      rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(characters,
                                                                                        converted);
    text +=
        is_utf8 ? bytes.take_block() : std::string_view(converted.GetString(), converted.GetSize());
    const std::size_t whole =
        bytes.ended() || text.size() > very_long ? text.size() : text.rfind('\n') + 1;
    std::string lines = std::exchange(text, text.substr(whole));
    lines.resize(whole);
    use(plain_text(std::move(lines)));
  }
}

void read_input(const std::string& path,
                const std::function<std::size_t(std::string_view, std::size_t)>& use) {
  constexpr std::size_t look_ahead = std::size_t{32} << 20;  // the largest saved report
  std::error_code not_a_file;
  if (const auto size = std::filesystem::file_size(path, not_a_file);
      !not_a_file && size > max_input_bytes)
    throw InputError("more than " + size_text(max_input_bytes));

  std::string text;
  text.reserve(2 * look_ahead + 2 * max_line_bytes);  // untouched pages cost nothing
  JsonLines json_lines;
  std::size_t seen = 0;
  std::size_t unfinished = 0;
  for_each_block(path, [&](std::string_view block) {
    seen += block.size();
    if (seen > max_input_bytes)
      throw InputError("more than " + size_text(max_input_bytes) + " unpacked");
    // A log that was rotated under its writer has holes.
    std::string kept(block);
    if (block.find('\0') != std::string_view::npos) std::erase(kept, '\0');
    kept = json_lines.unwrap(std::move(kept));
    unfinished =
        contains(kept, "\n") ? kept.size() - kept.rfind('\n') - 1 : unfinished + kept.size();
    text += kept;
    if (unfinished > max_line_bytes)
      throw InputError("a line is longer than " + size_text(max_line_bytes));
    if (text.size() - unfinished > 2 * look_ahead)
      text.erase(0, use({text.data(), text.size() - unfinished}, look_ahead));
  });
  use(text, 0);
}

}  // namespace p2pdoctor::parse
