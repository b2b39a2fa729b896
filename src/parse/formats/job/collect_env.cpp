// `python -m torch.utils.collect_env`, and vLLM's and SGLang's forms of it. Its driver version, CPU
// and topology are in other tools' words, and other formats read them.

#include "parse/format.hpp"

namespace p2pdoctor::parse {
namespace {

bool read_collect_env(Cursor& cursor, Notes& notes) {
  static const Pattern gpus(
      R"(^(?:GPU models and configuration *: *)?GPU (\d\d?(?:,\d\d?)*): ((?:NVIDIA|Tesla|GeForce|Quadro|TITAN|[AHV]\d)[\w -]*)$)");
  static const Pattern nccl(R"(nvidia-nccl-cu\d+(?:==| +)(\d+\.\d+\.\d+))");
  static const Pattern framework(R"(^(PyTorch|vLLM|sglang)(?: [Vv]ersion)? *: +(\d\S*))");
  const Line& line = cursor.line();
  System& system = notes.facts().system;
  std::string name;
  std::string value;
  if (gpus.find(line.text, value, name)) {
    for (const auto number : split(value, ","))
      offer_name(notes.gpu(Numbering::smi, static_cast<int>(to_integer(number).value_or(0))), name,
                 line.evidence());
  } else if (nccl.find(line.text, value)) {
    // What NCCL says of itself outranks what is installed.
    if (!find_setting(system.packages, "nccl"))
      put_setting(system.packages, {"nccl", value, line.evidence()});
  } else if (framework.find(line.text, name, value)) {
    put_setting(system.packages,
                {name == "PyTorch" ? "torch" : lower(name), value, line.evidence()});
  } else {
    return false;
  }
  return true;
}

}  // namespace

Format collect_env() {
  return {
      "collect_env",
      R"(^GPU models and configuration|^GPU \d[\d,]*: [A-Z]|nvidia-nccl-cu|^(?:PyTorch|vLLM)(?: [Vv]ersion)? *: +\d)",
      read_collect_env};
}

}  // namespace p2pdoctor::parse
