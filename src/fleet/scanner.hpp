#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "fleet/digest.hpp"
#include "fleet/pipeline.hpp"
#include "fleet/splitter.hpp"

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

// Turns the text of files into digests, on all cores and in their order.
//
// The text is cut wherever a report seems to open, and each piece goes straight to the parser. What
// that leaves (labelled lines, other lines, damage) goes through the Splitter, and then to the
// parser. So a wrong cut costs only time.
class Scanner {
 public:
  Scanner(const Inspection& inspect, Pipeline<Found>::Step deliver);
  Scanner(const Scanner&) = delete;
  Scanner& operator=(const Scanner&) = delete;

  void add(const File& file, std::string_view lines);
  void end_file(const File& file, std::string damage);  // why it could not be read to its end
  void finish();

 private:
  struct Piece {
    Found found;
    bool opens_report = false;
    std::int64_t newlines = 0;  // in that report
  };

  void cut(const File& file);
  void split(Piece& piece);
  void pass_on(Found found);

  std::string uncut_;
  bool opens_report_ = false;
  std::optional<Splitter> splitter_;  // of the file that the pieces have reached
  Pipeline<Found> documents_;
  Pipeline<Piece> pieces_;
};

}  // namespace p2pdoctor::fleet
