// A command that binds a program to some CPUs, and taskset's report of the same.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_cpu_binding(Cursor& cursor, Notes& notes) {
  static const Pattern to_cpus(
      R"((?:taskset (?:-c|--cpu-list) |numactl.* (?:-C |--physcpubind[= ])|current affinity list: )(\d[\d,-]*))");
  static const Pattern to_nodes(R"(numactl.* (?:-N ?|--cpunodebind[= ])(\d[\d,-]*))");
  static const Pattern visible(R"(CUDA_VISIBLE_DEVICES=["']?(\d[\d,]*))");
  const Line& line = cursor.line();
  CpuBinding binding{.evidence = line.evidence()};
  if (!to_cpus.find(line.text, binding.allowed.cpus) &&
      !to_nodes.find(line.text, binding.allowed.nodes))
    return false;
  visible.find(line.text, binding.gpus);
  notes.run().binding = binding;
  return true;
}

}  // namespace

Format cpu_binding() {
  return {"CPU binding", "taskset -|numactl |current affinity list", read_cpu_binding};
}

}  // namespace p2pdoctor::parse
