#include "base/environment.hpp"
#include "base/text.hpp"
#include "collect/collect.hpp"

namespace p2pdoctor::collect {
namespace {

std::vector<std::string> system_folders(const Root& root) {
  std::vector<std::string> folders;
  for (const std::string& name : root.list("/etc/ld.so.conf.d")) {
    const std::string text = name.ends_with(".conf") ? root.text("/etc/ld.so.conf.d/" + name) : "";
    for (const auto line : split(text, "\n")) {
      if (line.starts_with('/')) folders.emplace_back(trim(line));
    }
  }
  folders.insert(folders.end(), {"/usr/lib64", "/usr/lib"});
  return folders;
}

}  // namespace

// PyTorch's wheel names its own NCCL by RPATH, which comes before LD_LIBRARY_PATH.
std::string find_nccl(const Root& root) {
  namespace fs = std::filesystem;
  const Root everywhere("/");
  const std::string preloaded = environment_variable("LD_PRELOAD");
  const std::string search_path = environment_variable("LD_LIBRARY_PATH");
  for (const auto file : split(preloaded, ": ")) {
    if (fs::path(file).filename().string().starts_with("libnccl.so")) return std::string(file);
  }
  std::vector<std::string> folders;
  for (const std::string& packages : python_folders()) {
    for (const char* wheel : {"/nvidia/nccl/lib", "/torch/lib"})
      folders.push_back(packages + wheel);
    // A conda environment has it beside its Python, and must not lose to a later one's wheel.
    const fs::path lib = fs::path(packages).parent_path().parent_path();
    if (everywhere.exists(lib.parent_path() / "conda-meta")) folders.push_back(lib);
  }
  for (const auto folder : split(search_path, ":")) folders.push_back(fs::absolute(folder));
  if (const std::string conda = environment_variable("CONDA_PREFIX"); !conda.empty())
    folders.push_back(conda + "/lib");
  for (const std::string& folder : system_folders(root)) folders.push_back(root.locate(folder));
  for (const std::string& folder : folders) {
    if (everywhere.exists(folder + "/libnccl.so.2")) return folder + "/libnccl.so.2";
  }
  return {};
}

}  // namespace p2pdoctor::collect
