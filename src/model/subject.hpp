#pragma once

#include <array>
#include <vector>

#include "model/gpu_id.hpp"

namespace p2pdoctor {

enum class SubjectKind { node, gpu, pair, group, nic_path };
constexpr auto enum_names(SubjectKind /*unused*/) {
  return std::array{"node", "gpu", "pair", "group", "nic-path"};
}

// What a result is about. In a pair the first GPU starts the access; a group is led by its first.
struct Subject {
  SubjectKind kind = SubjectKind::node;
  std::vector<GpuId> gpus{};
  std::string nic{};  // its id, for a path to one GPU

  bool operator==(const Subject&) const = default;
};

}  // namespace p2pdoctor
