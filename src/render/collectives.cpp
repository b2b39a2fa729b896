#include "render/sections.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace p2pdoctor::render {
namespace {

std::string speed_of(const Collective& done) {
  if (!done.bus_bandwidth) return "";
  const std::string bar = done.pass_mark ? fmt::format(" (pass mark {:g})", *done.pass_mark)
                          : done.link_limit
                              ? fmt::format(" (narrowest link {:.3g})", *done.link_limit)
                              : "";
  return fmt::format(", {:.3g} GB/s of bus bandwidth at {}{}", *done.bus_bandwidth,
                     size_text(done.bytes), bar);
}

std::string line_for(const Collective& done) {
  if (done.result == Outcome::skipped)
    return fmt::format("NCCL on {}: skipped: {}", gpu_list(done.gpus), done.reason);
  return fmt::format(
      "{}{} on {}{}: {}{}{}", done.control ? "control: " : "", name_of(done.operation),
      gpu_list(done.gpus), done.settings.empty() ? "" : " with " + variables_text(done.settings),
      name_of(done.result),
      done.transports.empty() ? "" : " over " + join(done.transports, " and "), speed_of(done));
}

}  // namespace

std::vector<std::string> collective_lines(const Machine& machine) {
  std::vector<std::string> lines;
  if (const auto& multicast = machine.multicast) {
    lines.push_back(multicast->result.passed()
                        ? "A multicast object was made, bound and mapped on " +
                              gpu_list(multicast->gpus) + ". No data was sent through it."
                        : gpu_list(multicast->gpus) + ": " + multicast->result.description());
  }
  for (const Collective& done : machine.collectives) {
    if (!done.version.empty())
      add_once(lines,
               fmt::format(
                   "NCCL {} from {}{}", done.version, done.library,
                   done.environment.empty() ? "" : ", with " + variables_text(done.environment)));
    if (!done.control || !done.passed() || !done.settings.empty()) lines.push_back(line_for(done));
  }
  return lines;
}

}  // namespace p2pdoctor::render
