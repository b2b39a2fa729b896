#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/report/report.hpp"

namespace p2pdoctor::redact {

// The report without host and user names, serial numbers, UUIDs and IP addresses, in any field.
// `names` are those known from outside it. GPUs that differ keep UUIDs that differ.
Report without_identities(const Report& original, const std::vector<std::string>& names);

// Passwords, keys and tokens are taken out where text comes in, so no output or stored file has
// any.
// From all the evidence. Call it before the diagnosis, whose findings quote that.
void remove_secrets(Report& report);

// From what a live machine has of the user's: variables, boot options and the kernel's log.
void remove_secrets(Machine& live);

std::string without_secrets(std::string text);

// The allow-list: whether this value of an environment variable may be shown.
bool may_show_variable(std::string_view name, std::string_view value);

}  // namespace p2pdoctor::redact
