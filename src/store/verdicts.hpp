#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/report.hpp"

namespace p2pdoctor::store {

// All that is known, from every check so far; and the last two checks as they were reported.
constexpr const char* verdict_file = "verdict.json";
constexpr const char* last_check_file = "last.json";
constexpr const char* previous_check_file = "previous.json";

// The reports of that name in these folders, newest first. A damaged one is named in `complaints`.
std::vector<Report> load(const std::vector<std::filesystem::path>& folders, const char* name,
                         std::vector<std::string>& complaints);

// When the folder's verdict was stored; the beginning of time if it never was.
std::filesystem::file_time_type last_written(const std::filesystem::path& folder);

// Each of these throws InputError if it cannot write.
void save_verdict(const std::filesystem::path& folder, const Report& report);
void save_check(const std::filesystem::path& folder, const Report& report);

// Gives the pairs and GPUs that were not tested this time the faults that they are known to have.
void carry_faults(Machine& now, const Machine& stored);

// The same, and also keeps unexpired passes and what is known of GPUs that are out of scope.
void carry_everything(Machine& now, const Machine& stored);

}  // namespace p2pdoctor::store
