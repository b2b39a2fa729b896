#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace sim {

// Runs the command and returns its status as a shell would. When the simulated driver reports a
// freeze, every process of the command is killed at once and `after_freeze` is called.
// `before_start` is called in the process that becomes the command.
int run_command(std::vector<std::string> command, const std::function<void()>& before_start,
                const std::function<void()>& after_freeze);

pid_t parent_of(const std::filesystem::path& process);  // given its folder in /proc; 0 for none

}  // namespace sim
