#include "remedy/numbering.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace p2pdoctor::remedy {
namespace {

std::string address_of(const Part& id) { return id.slot ? id.slot->text() : id.word(); }

}  // namespace

std::optional<int> Numbering::of(const Machine& machine, int index) const {
  if (seen_.empty()) return index;
  const auto found =
      std::ranges::find_if(seen_, [&](const Part& id) { return machine.index_of(id) == index; });
  return found == seen_.end() ? std::nullopt
                              : std::optional(static_cast<int>(found - seen_.begin()));
}

std::string Numbering::gpu(const Machine& machine, int index) const {
  const auto number = of(machine, index);
  return "GPU " + (number ? std::to_string(*number) : address_of(machine.id_of(index)));
}

std::string Numbering::pair(const Machine& machine, PairId id) const {
  const auto a = of(machine, id.from);
  const auto b = of(machine, id.to);
  if (a && b) return fmt::format("{}-{}", std::min(*a, *b), std::max(*a, *b));
  return address_of(machine.id_of(id.from)) + "-" + address_of(machine.id_of(id.to));
}

std::string Numbering::legend() const {
  if (seen_.empty()) return "";
  std::vector<std::string> entries;
  entries.reserve(seen_.size());
  for (const Part& id : seen_)
    entries.push_back(fmt::format("{} is {}", entries.size(), address_of(id)));
  return "GPUs are numbered as the program sees them (" + join(entries, ", ") +
         "); a pair with any other goes by bus ids";
}

}  // namespace p2pdoctor::remedy
