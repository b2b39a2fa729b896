#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fleet/digest.hpp"
#include "fleet/pipeline.hpp"
#include "fleet/splitter.hpp"
#include "parse/input.hpp"

namespace p2pdoctor::fleet {

struct File {
  std::string name;
  bool may_be_other = false;  // it was only found in a folder, and is not named as JSON
};

// A report's digest, a damaged document, or the end of a file.
struct Found {
  File file;
  Document document{};
  std::optional<Digest> digest{};
  bool ends_file = false;
};

// Turns the bytes of files into digests, on all cores and in their order.
//
// The parser is tried wherever a report seems to open. What it leaves (labelled lines, other lines,
// other encodings, damage) is cleaned, goes through the Splitter, and then to the parser. So a
// wrong guess costs only time.
class Scanner {
 public:
  Scanner(const Inspection& inspect, Pipeline<Found>::Step deliver);
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;

  void read(const File& file, const std::string& path);  // all of it; "-" is standard input
  void add(const File& file, std::string_view bytes);
  void end_file(const File& file, std::string damage);  // why it could not be read to its end
  void finish();

 private:
  struct Parsed {
    std::string text_before;
    std::int64_t newlines = 0;
    Digest digest;
  };
  struct Piece {
    Found found;  // its text is what follows the reports
    std::vector<Parsed> reports{};
    std::optional<std::string> unread{};  // a small file's path: the thread that parses it reads it
  };

  static void read_if_small(Piece& piece);
  static void parse_reports(Piece& piece, const Inspection& inspect);
  void split(Piece& piece);
  void pass_on(Found found);

  std::string uncut_;
  // These two are of the file that the pieces have reached.
  parse::Cleaner cleaner_;
  std::optional<Splitter> splitter_;
  Pipeline<Found> documents_;
  Pipeline<Piece> pieces_;
};

}  // namespace p2pdoctor::fleet
