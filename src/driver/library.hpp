#pragma once

#include <stdexcept>
#include <string>

namespace p2pdoctor::driver {

// Neither CUDA nor NVML uses this code. It stands for a call that the installed driver lacks.
constexpr int missing_entry_point = -1;

class DriverError : public std::runtime_error {
 public:
  DriverError(int code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

// A driver library, loaded for the life of the process: they do not survive being unloaded.
class Library {
 public:
  explicit Library(const char* name);  // throws DriverError
  [[nodiscard]] void* find(const char* symbol) const;
  [[nodiscard]] void* find(const char* symbol, const char* version) const;
  [[nodiscard]] std::string path() const;

 private:
  void* handle_;
};

[[noreturn]] void throw_call_failed(const char* symbol, int code);

// One entry point that returns a status, zero for success.
template <class... Args>
class Entry {
 public:
  Entry(const Library& library, const char* symbol)
      : symbol_(symbol), function_(reinterpret_cast<int (*)(Args...)>(library.find(symbol))) {}

  [[nodiscard]] const char* symbol() const { return symbol_; }
  [[nodiscard]] bool exists() const { return function_ != nullptr; }
  int attempt(Args... args) const { return exists() ? function_(args...) : missing_entry_point; }
  void operator()(Args... args) const {
    if (const int code = attempt(args...); code != 0) throw_call_failed(symbol_, code);
  }

 private:
  const char* symbol_;
  int (*function_)(Args...);
};

}  // namespace p2pdoctor::driver
