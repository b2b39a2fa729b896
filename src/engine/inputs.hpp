#pragma once

#include <string>
#include <vector>

#include "engine/check/check.hpp"

namespace p2pdoctor::engine {

// Reads files that together describe one machine, and diagnoses it. Throws InputError.
Report diagnose_files(const std::vector<std::string>& files,
                      const std::vector<Symptom>& symptoms = {});

// A check of this machine, diagnosed together with a job's logs.
Report check_with_logs(const Platform& platform, const CheckOptions& options,
                       const std::vector<std::string>& logs);

}  // namespace p2pdoctor::engine
