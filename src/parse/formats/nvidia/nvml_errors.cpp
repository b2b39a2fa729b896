#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_nvml_error(Cursor& cursor, Notes& notes) {
  if (contains(cursor.text(), "%s")) return false;
  notes.test_failed(Symptom::error, cursor.line());
  return true;
}

}  // namespace

// nvidia-smi's own words, where no other format knows the reason.
Format nvml_errors() {
  return {"NVML error", "^Failed to initialize NVML: |^NVIDIA-SMI has failed", read_nvml_error,
          true};
}

}  // namespace p2pdoctor::parse
