#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/environment.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "collect/collect.hpp"

namespace p2pdoctor::collect {
namespace {

std::string cpuinfo_value(std::string_view cpuinfo, std::string_view key) {
  for (const auto line : split(cpuinfo.substr(0, cpuinfo.find("\n\n")), "\n")) {
    const auto colon = line.find(':');
    if (trim(line.substr(0, colon)) == key && colon != std::string_view::npos) {
      return std::string(trim(line.substr(colon + 1)));
    }
  }
  return {};
}

// Without x2APIC an APIC id has eight bits, and 255 means all CPUs.
int count_high_apic_ids(std::string_view cpuinfo) {
  return static_cast<int>(std::ranges::count_if(split(cpuinfo, "\n"), [](std::string_view line) {
    return line.starts_with("apicid") && to_integer(split(line, ": \t").back()) >= 255;
  }));
}

void read_processor(const Root& root, System& system) {
  const Evidence from{"/proc/cpuinfo"};
  const std::string cpuinfo = root.text(from.source);
  const std::string vendor = cpuinfo_value(cpuinfo, "vendor_id");
  if (vendor == "GenuineIntel") system.cpu_vendor.set("intel", from);
  if (vendor == "AuthenticAMD") system.cpu_vendor.set("amd", from);
  if (const auto model = cpuinfo_value(cpuinfo, "model name"); !model.empty()) {
    system.cpu_model.set(model, from);
  }
  // Only x86 has this flag. Elsewhere the firmware's strings and NVML tell.
  if (const std::string flags = cpuinfo_value(cpuinfo, "flags"); !flags.empty()) {
    system.guest.set(has(split(flags), "hypervisor"), from);
    system.architecture.set("x86_64", from);
    system.cpus_needing_x2apic.set(count_high_apic_ids(cpuinfo), from);
  }
  if (!cpuinfo_value(cpuinfo, "CPU implementer").empty()) system.architecture.set("aarch64", from);
}

void read_board(const Root& root, System& system) {
  const std::string board =
      root.text("/sys/class/dmi/id/sys_vendor") + " " + root.text("/sys/class/dmi/id/product_name");
  if (trim(board).empty()) return;
  system.board.set(std::string(trim(board)), {"/sys/class/dmi/id"});
  for (const auto* maker : {"QEMU", "KVM", "VMware", "Xen", "Virtual Machine"}) {
    if (contains(board, maker)) system.guest.set(true, {"/sys/class/dmi/id", {}, board});
  }
}

void read_container(const Root& root, System& system) {
  for (const auto* marker : {"/.dockerenv", "/run/.containerenv", "/.singularity.d",
                             "/run/systemd/container", "/var/run/secrets/kubernetes.io"}) {
    if (root.exists(marker)) return system.container.set(true, {marker});
  }
  const std::string groups = root.text("/proc/1/cgroup");
  const std::string mounts = root.text("/proc/self/mounts");
  if (contains(groups, "kubepods") || contains(groups, "/docker/")) {
    system.container.set(true, {"/proc/1/cgroup"});
  } else if (!mounts.empty()) {
    system.container.set(contains(mounts, " / overlay ") && contains(mounts, " /etc/hosts "),
                         {"/proc/self/mounts"});
  }
}

void read_environment(System& system) {
  constexpr std::array prefixes{"NCCL_", "CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER=",
                                "NVIDIA_VISIBLE_DEVICES=", "VLLM_SKIP_P2P_CHECK="};
  for (char** entry = environ; *entry; ++entry) {
    const std::string text = *entry;
    const auto equals = text.find('=');
    if (equals == std::string::npos) continue;
    if (std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); })) {
      system.environment.push_back(
          {text.substr(0, equals), text.substr(equals + 1), {"environment", {}, text}});
    }
  }
}

void add_nccl_conf(const std::string& conf, const char* source, System& system) {
  for (const auto line : split(conf, "\n")) {
    const auto parts = split(line, "= \t");
    if (parts.size() == 2 && parts[0].starts_with("NCCL_")) {
      system.environment.push_back(
          {std::string(parts[0]), std::string(parts[1]), {source, {}, std::string(line)}});
    }
  }
}

// NCCL's defaults for the machine, then the user's. They come first, since a later setting wins.
void read_nccl_conf(const Root& root, System& system) {
  add_nccl_conf(root.text("/etc/nccl.conf"), "/etc/nccl.conf", system);
  if (const std::string chosen = environment_variable("NCCL_CONF_FILE"); !chosen.empty()) {
    add_nccl_conf(read_file(chosen).value_or(""), "NCCL_CONF_FILE", system);
  } else {
    add_nccl_conf(root.text(environment_variable("HOME") + "/.nccl.conf"), "~/.nccl.conf", system);
  }
}

}  // namespace

void read_surroundings(const Root& root, System& system) {
  read_container(root, system);
  read_nccl_conf(root, system);
  read_environment(system);
}

void read_system(const Root& root, Machine& machine) {
  System& system = machine.system;
  root.read_into(system.kernel, "/proc/sys/kernel/osrelease");
  root.read_into(system.cmdline, "/proc/cmdline");
  read_processor(root, system);
  read_board(root, system);
  read_boot_loader(root, machine);

  const Evidence lockdown{"/sys/kernel/security/lockdown"};
  const std::string modes = root.text(lockdown.source);
  for (const auto mode : split(modes)) {
    if (mode.starts_with('['))
      system.lockdown.set(std::string(mode.substr(1, mode.size() - 2)), lockdown);
  }
  struct statvfs shm {};
  if (::statvfs(root.locate("/dev/shm").c_str(), &shm) == 0 && shm.f_blocks > 0) {
    system.shm_bytes.set(static_cast<std::int64_t>(shm.f_blocks * shm.f_frsize), {"/dev/shm"});
  }
}

}  // namespace p2pdoctor::collect
