#pragma once

#include <string_view>

namespace p2pdoctor::redact {

// The allow-list: whether this value of an environment variable may be shown.
bool may_show_variable(std::string_view name, std::string_view value);

}  // namespace p2pdoctor::redact
