#include "engine/status/status.hpp"

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/output.hpp"

namespace p2pdoctor::cli {

Action add_forget(CLI::App& command) {
  const auto part = std::make_shared<std::string>();
  command
      .add_option("PART", *part,
                  "A GPU by index, bus id or UUID; a pair as A-B; a NIC; nccl; stress; "
                  "hosts; requirements; or all")
      ->required();
  return [=] {
    print(printable(engine::forget(platform(), *part)) + "\n");
    return exit_code::ok;
  };
}

}  // namespace p2pdoctor::cli
