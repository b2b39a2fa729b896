// Passwords, keys and tokens are taken out where text comes in, so no output or stored file has
// any.
#pragma once

#include <string>

#include "model/report.hpp"

namespace p2pdoctor::redact {

// From all the evidence. Call it before the diagnosis, whose findings quote that.
void remove_secrets(Report& report);

// From what a live machine has of the user's: variables, boot options and the kernel's log.
void remove_secrets(Machine& live);

std::string without_secrets(std::string text);

}  // namespace p2pdoctor::redact
