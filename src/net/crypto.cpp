#include "net/crypto.hpp"

#include <sodium.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "base/text.hpp"

// The packages join Debian's libsodium with glibc 2.17, which lacks these two.
#ifdef __GLIBC_PREREQ
#if !__GLIBC_PREREQ(2, 25)
extern "C" ssize_t getrandom(void* buffer, std::size_t bytes, unsigned flags) {
  return ::syscall(SYS_getrandom, buffer, bytes, flags);
}
extern "C" void __explicit_bzero_chk(void* buffer, std::size_t bytes, std::size_t /*room*/) {
  std::memset(buffer, 0, bytes);
  asm volatile("" : : "r"(buffer) : "memory");  // or the compiler may leave the zeros out
}
#endif
#endif

namespace p2pdoctor::net {
namespace {

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

std::string random_secret() {
  static const bool started = ::sodium_init() >= 0;
  if (!started) throw std::runtime_error("libsodium did not start");
  std::string secret(secret_bytes, '\0');
  ::randombytes_buf(secret.data(), secret.size());
  return secret;
}

std::string random_token() {
  std::array<char, 2 * secret_bytes + 1> text{};
  return ::sodium_bin2hex(text.data(), text.size(), bytes_of(random_secret()), secret_bytes);
}

std::string mac_of(std::string_view key, std::initializer_list<std::string_view> parts) {
  crypto_auth_hmacsha256_state state;
  ::crypto_auth_hmacsha256_init(&state, bytes_of(key), key.size());
  for (const std::string_view part : parts) {
    const std::string length = std::to_string(part.size()) + ":";
    ::crypto_auth_hmacsha256_update(&state, bytes_of(length), length.size());
    ::crypto_auth_hmacsha256_update(&state, bytes_of(part), part.size());
  }
  std::string mac(secret_bytes, '\0');
  ::crypto_auth_hmacsha256_final(&state, reinterpret_cast<unsigned char*>(mac.data()));
  return mac;
}

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && ::sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace p2pdoctor::net
