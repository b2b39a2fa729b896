#include "base/text.hpp"
#include "collect/collect.hpp"

namespace p2pdoctor::collect {
namespace {

// The first word after that label, in a file of /proc.
std::string word_after(const std::string& text, std::string_view label) {
  for (const auto line : split(text, "\n")) {
    const auto words = line.starts_with(label) ? split(line.substr(label.size()), " \t")
                                               : std::vector<std::string_view>{};
    if (!words.empty()) return std::string(words.front());
  }
  return {};
}

}  // namespace

// A process with CAP_IPC_LOCK is exempt. Under sudo, the limit that matters is that of the nearest
// ancestor without it: the user's shell.
void read_memlock_limit(const Root& root, System& system) {
  constexpr int most_ancestors = 32;
  constexpr std::int64_t cap_ipc_lock = 1 << 14;
  std::string process = "/proc/self";
  for (int step = 0; step < most_ancestors; ++step) {
    const std::string status = root.text(process + "/status");
    const auto capabilities = to_integer(word_after(status, "CapEff:"), 16);
    if (!capabilities) return;
    if ((*capabilities & cap_ipc_lock) == 0) break;
    process = "/proc/" + word_after(status, "PPid:");
  }
  const std::string file = process + "/limits";
  const std::string limit = word_after(root.text(file), "Max locked memory");
  if (limit == "unlimited") system.memlock_bytes.set(-1, {file});
  if (const auto bytes = to_integer(limit)) system.memlock_bytes.set(*bytes, {file});
}

}  // namespace p2pdoctor::collect
