// Preloaded after the guard. If the guard's dlsym hid its caller, this puts would find itself.

#include <dlfcn.h>

#include <cstdio>

extern "C" int puts(const char* text) {
  std::fputs("next: ", stdout);
  auto* next = reinterpret_cast<int (*)(const char*)>(::dlsym(RTLD_NEXT, "puts"));
  return next == &puts ? EOF : next(text);
}
