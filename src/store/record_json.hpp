#pragma once

// A record as JSON, in one piece or several. Results name GPUs and conditions by their place in two
// tables, which each piece extends. A piece with a "version" starts both afresh.

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "model/record.hpp"

namespace p2pdoctor::store {

constexpr int record_version = 1;

class RecordWriter {
 public:
  std::string write(const Record& record);  // as one piece: a line, without its newline

 private:
  bool begun_ = false;
  std::vector<GpuId> gpus_;
  std::vector<std::shared_ptr<const Conditions>> conditions_;
};

class RecordReader {
 public:
  // Adds the piece, unsorted. Throws InputError if it is damaged, and LaterFormat if it is of a
  // later version.
  void read(const nlohmann::json& json, Record& into);

 private:
  std::vector<GpuId> gpus_;
  std::vector<std::shared_ptr<const Conditions>> conditions_;
};

}  // namespace p2pdoctor::store
