#include "engine/protect/guard_setup.hpp"

asm(".pushsection .rodata\n"
    "p2pdoctor_guard_start: .incbin \"" GUARD_LIBRARY
    "\"\n"
    "p2pdoctor_guard_end:\n"
    ".popsection");

extern "C" __attribute__((visibility("hidden"))) const char p2pdoctor_guard_start[],
    p2pdoctor_guard_end[];

namespace p2pdoctor::engine {

std::string_view guard_image() { return {p2pdoctor_guard_start, p2pdoctor_guard_end}; }

}  // namespace p2pdoctor::engine
