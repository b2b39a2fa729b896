#pragma once

// A record as JSON, in one piece or several. Results name parts, conditions and lists of routes by
// their place in tables, which each piece extends. A piece with a "version" starts them afresh.

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "model/results/record.hpp"
#include "store/store.hpp"

namespace p2pdoctor::store {

class RecordWriter {
 public:
  std::string write(const Record& record);  // as one piece: a line, without its newline

 private:
  bool begun_ = false;
  std::vector<Part> parts_;
  std::vector<std::shared_ptr<const Routes>> routes_;
  std::vector<std::shared_ptr<const Conditions>> conditions_;
};

// Version 1 did not say what a result covered. `ended` is the last order of its run.
void add_coverage(Result& result, Order ended);

class RecordReader {
 public:
  // Adds the piece, unsorted, and gives its version. Throws InputError if it is damaged, and
  // LaterFormat if it is of a later version.
  int read(const nlohmann::json& json, Record& into);

 private:
  int version_ = record_version;
  std::vector<Part> parts_;
  std::vector<std::shared_ptr<const Routes>> routes_;
  std::vector<std::shared_ptr<const Conditions>> conditions_;
};

}  // namespace p2pdoctor::store
