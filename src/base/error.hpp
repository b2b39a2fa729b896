#pragma once

#include <stdexcept>

namespace p2pdoctor {

// Bad usage, or input that is unreadable or refused. The message is written for the user.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// What a later release wrote. It is not damaged, and must not be replaced.
class LaterFormat : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace p2pdoctor
