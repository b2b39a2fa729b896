#include "driver/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include "driver/cuda.hpp"

namespace p2pdoctor::driver {

Library::Library(const char* name) : handle_(::dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (!handle_) throw DriverError(missing_entry_point, ::dlerror());
}

void* Library::find(const char* symbol) const { return ::dlsym(handle_, symbol); }

void* Library::find(const char* symbol, const char* version) const {
  return ::dlvsym(handle_, symbol, version);
}

std::string Library::path() const {
  const link_map* loaded = nullptr;
  return ::dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : "";
}

void throw_call_failed(const char* symbol, int code) {
  if (code == missing_entry_point)
    throw DriverError(code, fmt::format("this driver lacks {}", symbol));
  std::string message = fmt::format("{} gave error {}", symbol, code);
  const char* meaning = nullptr;
  if (message.starts_with("cu") && cuda().error_string.attempt(code, &meaning) == 0 && meaning) {
    message += fmt::format(" ({})", meaning);
  }
  throw DriverError(code, message);
}

}  // namespace p2pdoctor::driver
