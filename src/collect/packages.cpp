#include "base/environment.hpp"
#include "base/text.hpp"
#include "collect/collect.hpp"

namespace p2pdoctor::collect {

namespace fs = std::filesystem;

// Running Python itself could take minutes, or hang.
std::vector<std::string> python_folders() {
  const Root everywhere("/");
  const std::string python_path = environment_variable("PYTHONPATH");
  const std::string path = environment_variable("PATH");
  std::vector<std::string> folders;
  for (const auto folder : split(python_path, ":")) folders.push_back(fs::absolute(folder));
  std::vector<std::string> prefixes{environment_variable("VIRTUAL_ENV"),
                                    environment_variable("CONDA_PREFIX")};
  for (const auto folder : split(path, ":")) {
    if (prefixes.size() == 2 && everywhere.exists(std::string(folder) + "/python3"))
      prefixes.push_back(fs::path(folder).parent_path());
  }
  prefixes.insert(prefixes.end(), {environment_variable("HOME") + "/.local", "/usr/local"});
  for (const std::string& prefix : prefixes) {
    for (const std::string& name :
         prefix.empty() ? std::vector<std::string>{} : everywhere.list(prefix + "/lib")) {
      if (!name.starts_with("python3")) continue;
      for (const char* kind : {"site-packages", "dist-packages"})
        folders.push_back(fs::path(prefix) / "lib" / name / kind);
    }
  }
  return folders;
}

void read_packages(System& system) {
  const Root everywhere("/");
  const auto add = [&](const std::string& name, const std::string& version,
                       const std::string& folder) {
    if (!find_setting(system.packages, name)) system.packages.push_back({name, version, {folder}});
  };
  for (const std::string& folder : python_folders()) {
    for (const std::string& entry : everywhere.list(folder)) {
      const std::string name = entry.substr(0, entry.find('-'));
      const bool wanted = name == "torch" || name == "vllm" || name.starts_with("nvidia_nccl");
      if (wanted && entry.ends_with(".dist-info"))
        add(name, fs::path(entry.substr(name.size() + 1)).stem(), folder);
    }
  }
  for (const char* folder :
       {"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64"}) {
    constexpr std::string_view stem = "libnccl.so.";
    const std::string file = everywhere.link_name(std::string(folder) + "/libnccl.so.2");
    if (file.starts_with(stem)) add("libnccl", file.substr(stem.size()), folder);
  }
}

}  // namespace p2pdoctor::collect
