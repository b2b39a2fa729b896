#pragma once

#include <string>
#include <string_view>

#include "model/report/report.hpp"
#include "parse/hosts.hpp"

namespace p2pdoctor::parse {

// Finds tools' output anywhere in texts that together describe one machine, or one job.
class Reader {
 public:
  // These throw InputError, with the source's name, for what is unreadable or past a limit.
  void read_file(const std::string& path);
  void read_text(std::string_view cleaned, const std::string& source);

  // The texts then add to this report.
  void add_report(Report report) { hosts_.first().add_report(std::move(report)); }

  // The evidence as a report that has no conclusions yet.
  Report finish() { return hosts_.finish(); }

 private:
  // Reads until no more than `keep` bytes are left to look ahead in. Returns how many it has read.
  std::size_t read_part(std::string_view text, const std::string& source, std::size_t keep);

  Hosts hosts_;
  int lines_read_ = 0;
};

}  // namespace p2pdoctor::parse
