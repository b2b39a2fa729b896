#include "model/collective.hpp"

#include <algorithm>

#include "model/text.hpp"

namespace p2pdoctor {

std::string test_name(Operation operation) { return "nccl-" + std::string(name_of(operation)); }

bool is_nccl_test(std::string_view name) {
  return std::ranges::any_of(all_operations,
                             [&](Operation operation) { return test_name(operation) == name; });
}

std::string variables_text(const Variables& variables) {
  std::vector<std::string> words;
  for (const auto& [name, value] : variables) {
    const char* quote = value.find_first_of("=^") == 0 ? "'" : "";  // some shells expand those
    words.push_back(join({name, "=", quote, value, quote}, ""));
  }
  return join(words, " ");
}

Variables Collective::detours() const {
  Variables found = environment;
  std::erase_if(found, [](const auto& variable) {
    const auto& [name, value] = variable;
    if (name == nccl::p2p_level) return lower(value) == "sys";
    if (name == nccl::no_p2p || name == nccl::no_shared_memory) return value == "0";
    return value != "0" || !has(std::array{nccl::multicast, nccl::cumem, nccl::cumem_host}, name);
  });
  return found;
}

std::optional<NcclFailure> nccl_failure(const std::vector<Collective>& collectives) {
  const auto latest = std::find_if(collectives.rbegin(), collectives.rend(),
                                   [](const auto& each) { return each.failed() && !each.control; });
  if (latest == collectives.rend()) return std::nullopt;
  NcclFailure failure{&*latest, &*latest};
  for (const Collective& control : collectives) {
    if (!control.control || control.run != latest->run) continue;
    if (control.settings.empty()) {
      if (control.failed() && control.gpus.size() < failure.narrowest->gpus.size())
        failure.narrowest = &control;
      continue;
    }
    failure.controlled = true;
    // A control ends at its first operation that does not pass.
    if (control.operation == all_operations.back() && control.passed() && failure.cure.empty())
      failure.cure = control.settings;
  }
  return failure;
}

}  // namespace p2pdoctor
