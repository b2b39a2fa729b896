// The ports of this host, and which of them a job would use.

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "engine/hosts/parts.hpp"
#include "model/inventory/gpudirect.hpp"
#include "net/crypto.hpp"
#include "net/interfaces.hpp"
#include "pci/nic_paths.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::engine {
namespace {

constexpr std::size_t most_other_interfaces = 24;
constexpr std::size_t most_other_gids = 8;

// These choose the way through the switches.
constexpr std::array rdma_switches{
    "NCCL_IB_GID_INDEX", "NCCL_IB_ADDR_FAMILY", "NCCL_IB_ADDR_RANGE", "NCCL_IB_ROCE_VERSION_NUM",
    "NCCL_IB_PKEY",      "NCCL_IB_TC",          "NCCL_IB_SL"};
// These choose NCCL's routes between hosts, besides those that do so inside one.
constexpr std::array network_switches{
    "NCCL_NET_PLUGIN",    "NCCL_MNNVL_ENABLE",  "NCCL_COLLNET_ENABLE", "NCCL_SOCKET_IFNAME",
    "NCCL_SOCKET_FAMILY", "NCCL_IB_HCA",        "NCCL_IB_MERGE_NICS",  "NCCL_CROSS_NIC",
    "NCCL_PXN_DISABLE",   "NCCL_NET_GDR_LEVEL", "NCCL_NET_GDR_READ",   "NCCL_NET_GDR_C2C",
    "NCCL_DMABUF_ENABLE"};

Variables settings_of_nccl(const collective::Setup& setup) {
  Variables all = setup.repeat.settings;
  all.insert(setup.environment.begin(), setup.environment.end());
  Variables settings = nccl::route_settings(all);
  for (const char* name : rdma_switches) settings[name] = all[name];
  for (const char* name : network_switches) settings[name] = all[name];
  return settings;
}

// SLURM_TOPOLOGY_ADDR lists the switches from the top, and then the node.
std::string leaf_by_slurm() {
  const std::string address = environment_variable("SLURM_TOPOLOGY_ADDR");
  const auto levels = split(environment_variable("SLURM_TOPOLOGY_ADDR_PATTERN"), ".").size();
  const auto names = split(address, ".");
  const std::size_t count = levels == 0 ? names.size() : std::min(levels, names.size());
  return count < 2 ? "" : std::string(names[count - 2]);
}

class Describer {
 public:
  Describer(const Machine& machine, const HostsOptions& options,
            const probe::Supervisor* supervisor, const Proven* proven)
      : machine_(machine), options_(options), supervisor_(supervisor), proven_(proven) {}

  OwnHost run() {
    host_.facts.leaf = options_.leaf.empty() ? leaf_by_slurm() : options_.leaf;
    host_.facts.driver = machine_.driver.version.value_or("");
    if (const auto gpus = machine_.gpus_in_scope(); !gpus.empty())
      host_.facts.kind =
          fmt::format("{} x {}", gpus.size(), machine_.gpu(gpus[0]).name.value_or(""));
    add_interfaces();
    add_nics();
    add_gpus();
    return std::move(host_);
  }

 private:
  void add(Port port, OwnPort own) {
    host_.facts.ports.push_back(std::move(port));
    host_.ports.push_back(std::move(own));
  }

  void add_interfaces() {
    const auto add_one = [&](const net::Interface& each, bool used) {
      add({PortKind::interface, each.name, used, false, each.address, each.subnet, "", each.mtu},
          {{.interface = each.name, .address = each.address}});
    };
    const net::Interface* chosen =
        net::nccl_interface(interfaces_, nccl_variable(machine_, "NCCL_SOCKET_IFNAME"),
                            nccl_variable(machine_, "NCCL_SOCKET_FAMILY"));
    if (chosen) add_one(*chosen, true);
    for (const net::Interface& each : interfaces_) {
      if (host_.ports.size() <= most_other_interfaces && !each.address.starts_with("fe80:") &&
          std::ranges::count(host_.facts.ports, each.name, &Port::name) == 0)
        add_one(each, false);
    }
  }

  // Those that GPUs would use directly, or else the fastest, through host memory.
  [[nodiscard]] std::vector<const Nic*> nics_to_test() const {
    using Kind = NicChoice::Kind;
    const NicChoice& choice = options_.check.nics;
    std::vector<const Nic*> nics;
    for (const int gpu :
         choice.kind == Kind::nearest ? machine_.gpus_in_scope() : std::vector<int>{}) {
      for (const Nic* nic : pci::nics_in_use(machine_, gpu)) add_once(nics, nic);
    }
    if (!nics.empty() || choice.kind == Kind::none) return nics;
    int fastest = 0;
    for (const Nic* nic : machine_.active_nics()) {
      if (choice.kind == Kind::listed
              ? !has(choice.names, nic->name)
              : machine_.is_extra_function(*nic) ||
                    (choice.kind != Kind::all && !nccl_may_use(machine_, *nic)))
        continue;
      nics.push_back(nic);
      fastest = std::max(fastest, nic->rate.value_or(0));
    }
    std::erase_if(nics, [&](const Nic* nic) {
      return choice.kind == Kind::nearest && nic->rate.value_or(fastest) * 2 < fastest;
    });
    return nics;
  }

  [[nodiscard]] int nearest_gpu(const Nic& nic) const {
    const std::vector<int> gpus = machine_.gpus_in_scope();
    return gpus.empty() ? -1 : *std::ranges::min_element(gpus, {}, [&](int gpu) {
      return pci::distance_of(machine_, {gpu, nic.name}).value_or(PathClass::sys);
    });
  }

  // Of a RoCE address: that of the interface which has it.
  [[nodiscard]] std::string subnet_of(const Gid& gid, bool ethernet) const {
    if (!ethernet) return gid.address.substr(0, gid.address.size() / 2);
    const auto bytes_of = [](const std::string& text) {
      std::array<unsigned char, 16> bytes{};
      ::inet_pton(AF_INET6, text.c_str(), bytes.data());
      return bytes;
    };
    const auto same = std::ranges::find_if(interfaces_, [&](const net::Interface& each) {
      return bytes_of((each.is_ipv6() ? "" : "::ffff:") + each.address) == bytes_of(gid.address);
    });
    return same == interfaces_.end() ? "" : same->subnet;
  }

  void give_gpu(const Nic& nic, Port& port, OwnPort& own) const {
    if (!proven_) return;
    const auto sound = std::ranges::find_if(
        proven_->nic_paths, [&](const rdma::ProvenPath& path) { return path.id.nic == nic.name; });
    if (sound != proven_->nic_paths.end()) {
      own.gpus = {sound->id.gpu};
      own.place.nic.dma_buf = sound->dma_buf;
    }
    const auto due = std::ranges::find_if(machine_.nic_paths, [&](const NicPath& path) {
      return path.nic == nic.name && offers_gpudirect(machine_, path.id());
    });
    if (own.gpus.empty() && due != machine_.nic_paths.end()) {
      own.gpus = {due->gpu};
      own.why_no_gpu = {Why::refused,
                        due->label() + " has not passed its own test; p2pdoctor status says why"};
    }
    port.has_gpu = !own.gpus.empty();
  }

  void add_nics() {
    const std::vector<const Nic*> used = nics_to_test();
    std::map<std::tuple<int, std::optional<BusId>, std::string>, const Nic*> in_order;
    for (const Nic& nic : machine_.nics) {
      if (machine_.nic(nic.name) == &nic && (has(used, &nic) || !machine_.is_extra_function(nic)))
        in_order[{nearest_gpu(nic), nic.bus_id, nic.name}] = &nic;
    }
    std::map<int, int> counts;
    for (const auto& [key, nic] : in_order) {
      const int gpu = std::get<0>(key);
      // A port in software has no rate that it could be held to.
      Port port{.kind = PortKind::nic,
                .name = nic->name,
                .used = has(used, nic),
                .down = !nic->active(),
                .place = fmt::format("{}.{}", gpu, counts[gpu]++),
                .rate = nic->bus_id ? nic->rate.value_or(0) / 8.0 : 0};
      const PciDevice* device = machine_.device(nic->bus_id);
      const auto pkey = to_integer(nccl_variable(machine_, "NCCL_IB_PKEY")).value_or(0);
      OwnPort own{{.nic = {nic->name, nic->port.value_or(1), nccl_gid_index(machine_, *nic), false,
                           static_cast<int>(std::clamp<std::int64_t>(pkey, 0, 65535))},
                   .ethernet = nic->link_layer.is("Ethernet"),
                   .numa_node = device ? device->numa_node.value_or(-1) : -1},
                  {PartKind::nic, nic->id()}};
      for (const char* name : rdma_switches) own.settings[name] = nccl_variable(machine_, name);
      // The later ones are those that cross a router.
      for (auto gid = nic->gids.rbegin(); gid != nic->gids.rend(); ++gid) {
        if (gid->index == own.place.nic.gid) {
          port.subnet = subnet_of(*gid, own.place.ethernet);
        } else if (own.place.ethernet && port.gids.size() < most_other_gids) {
          port.gids.push_back(gid->index);
        }
      }
      if (port.used) give_gpu(*nic, port, own);
      add(std::move(port), std::move(own));
    }
  }

  void add_gpus() {
    for (const int index : supervisor_ ? machine_.gpus_in_scope() : std::vector<int>{}) {
      const Gpu& gpu = machine_.gpu(index);
      if (!gpu.fabric_cluster.known() || nccl_variable(machine_, "NCCL_MNNVL_ENABLE") == "0")
        continue;
      OwnPort own{.gpus = {index}};
      if (gpu.fabric_ready.is(false))
        own.why_no_gpu = {Why::refused, "the fabric of " + gpu_list({index}) + " is not ready"};
      if (!supervisor_->progress().gpu_works(index))
        own.why_no_gpu = {Why::gpu_failed, gpu_list({index}) + " has not passed its own test"};
      add({.kind = PortKind::nvlink,
           .name = gpu_list({index}),
           .used = true,
           .subnet = fmt::format("{} {}", *gpu.fabric_cluster, gpu.fabric_clique.value_or(0))},
          std::move(own));
    }
    if (!options_.nccl || !supervisor_) return;
    OwnPort own{.gpus = machine_.gpus_in_scope(), .settings = settings_of_nccl(proven_->nccl)};
    own.why_no_gpu = collective::usable_group(*supervisor_, proven_->barriers, own.gpus).why_fewer;
    if (own.gpus.empty() || !supervisor_->progress().gpu_works(own.gpus.front()))
      own.why_no_gpu = {Why::refused, "no GPU has passed its own test"};
    if (proven_->nccl.library.empty() && !own.why_no_gpu)
      own.why_no_gpu = {Why::refused, "no libnccl.so.2 was found; give --nccl=PATH"};
    const auto ranks = static_cast<int>(own.gpus.size());
    add({.kind = PortKind::nccl, .name = "NCCL", .used = true, .ranks = ranks}, std::move(own));
  }

  const Machine& machine_;
  const HostsOptions& options_;
  const probe::Supervisor* supervisor_;
  const Proven* proven_;
  std::vector<net::Interface> interfaces_ = net::list_interfaces();
  OwnHost host_;
};

}  // namespace

Hello hello_from(const Machine& machine, int size) {
  const std::string node = environment_variable("SLURMD_NODENAME");
  const bool is_named = node.empty() || !environment_variable("P2PDOCTOR_HOST").empty();
  std::error_code unknown;
  const std::string network = std::filesystem::read_symlink("/proc/self/ns/net", unknown);
  const std::string boot =
      read_file("/proc/sys/kernel/random/boot_id").value_or(net::random_token());
  return {.size = size, .name = is_named ? machine.host : node, .machine = boot + network};
}

OwnHost describe_host(const Machine& machine, const HostsOptions& options,
                      const probe::Supervisor* supervisor, const Proven* proven) {
  return Describer(machine, options, supervisor, proven).run();
}

}  // namespace p2pdoctor::engine
