#pragma once

#include <optional>
#include <string>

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

// Turns files into digests, on all cores and in their order.
class Scanner {
 public:
  // Gives its argument the blocks of a text. Throws InputError.
  using Source = std::function<void(const std::function<void(std::string_view)>&)>;

  Scanner(const Inspection& inspect, const std::function<void(Found&)>& deliver);

  void read(const File& file, const std::string& path);  // "-" is standard input
  void read(const File& file, const Source& source);
  void finish() { pipeline_.finish(); }

 private:
  struct Task {
    Found found;
    std::string path{};  // of a small file, which the thread that parses it also reads
    std::vector<Found> results{};
  };

  Pipeline<Task> pipeline_;
};

}  // namespace p2pdoctor::fleet
