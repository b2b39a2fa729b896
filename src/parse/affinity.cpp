#include "parse/affinity.hpp"

#include "base/text.hpp"

namespace p2pdoctor::parse {
namespace {

bool lists_overlap(std::string_view a, std::string_view b) {
  constexpr std::size_t longest_list = 1000;
  const auto ends = [](std::string_view range) {
    const std::size_t dash = range.find('-');
    return std::pair(to_integer(range.substr(0, dash)), to_integer(range.substr(dash + 1)));
  };
  for (const auto ours : split(a.substr(0, longest_list), ",")) {
    for (const auto theirs : split(b.substr(0, longest_list), ",")) {
      if (ends(ours).first <= ends(theirs).second && ends(theirs).first <= ends(ours).second)
        return true;
    }
  }
  return false;
}

}  // namespace

bool is_far_from_its_gpus(const CpuBinding& binding, const std::map<int, CpuPlace>& near) {
  const auto list = binding.allowed.cpus.empty() ? &CpuPlace::nodes : &CpuPlace::cpus;
  bool any = false;
  for (const auto& [gpu, place] : near) {
    if (!binding.gpus.empty() && !lists_overlap(binding.gpus, std::to_string(gpu))) continue;
    if ((place.*list).empty() || lists_overlap(place.*list, binding.allowed.*list)) return false;
    any = true;
  }
  return any;
}

}  // namespace p2pdoctor::parse
