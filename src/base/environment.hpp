#pragma once

#include <cstdlib>
#include <map>
#include <string>

namespace p2pdoctor {

using Variables = std::map<std::string, std::string>;
std::string variables_text(const Variables& variables);  // "A=1 B=2"

// Empty if it is not set.
inline std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace p2pdoctor
