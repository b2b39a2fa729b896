#pragma once

#include <string>
#include <string_view>

namespace p2pdoctor::fleet {

// A report's JSON without the members that no comparison reads. They are three quarters of it, and
// skipping them costs much less than parsing them. What is left cannot be diagnosed again.
std::string slimmed(std::string_view json);

}  // namespace p2pdoctor::fleet
