#include "diagnose/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "diagnose/case.hpp"
#include "diagnose/compare/baseline.hpp"
#include "diagnose/links.hpp"
#include "diagnose/refusal.hpp"
#include "diagnose/speed.hpp"
#include "model/inventory/boot_options.hpp"
#include "pci/config_space.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::diagnose {
namespace {

// The causes that a kind of change can bring about or cure.
const std::map<std::string, std::vector<std::string>>& causes_by_kind() {
  static const std::map<std::string, std::vector<std::string>> table{
      {"driver",
       {"driver-false-claim", "chipset-unsupported", "forced-p2p", "product-without-p2p",
        "driver-mismatch", "fabric-manager", "relaxed-ordering", "cross-socket"}},
      {"iommu", {"iommu-translation"}},
      {"boot options", {"iommu-translation", "acs-redirect"}},
      {"acs", {"acs-redirect"}},
      {"link", {"link-degraded", "pcie-errors", "nvlink-down"}},
      {"slot",
       {"cross-socket", "link-degraded", "architecture-mismatch", "gpu-lost",
        "chipset-unsupported"}},
      {"gpu", {"mig-enabled", "bar1-too-small", "ecc-uncorrectable"}},
      {"throttling", {"gpu-throttled"}},
      {"nic", {"nic-port-down", "nic-unreachable"}},
      {"peermem", {"peermem-missing"}},
      {"memlock", {"memlock-limit"}},
      {"environment", {"disabled-by-env"}}};
  return table;
}

class Comparison {
 public:
  Comparison(const Machine& before, const Machine& after) : before_(before), after_(after) {
    compare_system();
    compare_gpus();
    compare_bridges();
    compare_pairs();
    compare_measurements();
    compare_nics();
    compare_nic_paths();
  }
  std::vector<Change> changes;
  std::size_t beyond_links = 0;  // the measurements that moved further than their links did

 private:
  // Something that only one side shows has not been seen to change. Subjects that changed alike are
  // joined.
  void add(const std::string& kind, const std::string& subject, const std::string& before,
           const std::string& after, const std::string& which = "") {
    if (before.empty() || after.empty() || before == after) return;
    const auto alike = [&](const Change& change) {
      return change.kind == kind && change.subject == subject && change.before == before &&
             change.after == after;
    };
    auto found = std::ranges::find_if(changes, alike);
    if (found == changes.end()) found = changes.insert(found, {kind, subject, before, after});
    if (!which.empty()) found->where.push_back(which);
  }

  template <class T>
  static std::string word_for(const Fact<T>& fact) {
    if (!fact.known()) return {};
    if constexpr (std::is_enum_v<T>) {
      return std::string(name_of(*fact));
    } else if constexpr (std::is_same_v<T, bool>) {
      return *fact ? "yes" : "no";
    } else {
      return fmt::format("{}", *fact);
    }
  }

  template <class T>
  void add(const std::string& kind, const std::string& subject, const Fact<T>& before,
           const Fact<T>& after, const std::string& which = "") {
    add(kind, subject, word_for(before), word_for(after), which);
  }

  static std::string only_in(const std::vector<std::string>& ours,
                             const std::vector<std::string>& theirs) {
    std::vector<std::string> extra;
    std::ranges::copy_if(ours, std::back_inserter(extra),
                         [&](const std::string& word) { return !has(theirs, word); });
    return extra.empty() ? "(not set)" : join(extra, " ");
  }

  void compare_lists(const std::string& kind, const std::string& subject, const auto& list_of) {
    add(kind, subject, only_in(list_of(before_), list_of(after_)),
        only_in(list_of(after_), list_of(before_)));
  }

  void compare_system() {
    add("driver", "driver version", before_.driver.version, after_.driver.version);
    add("driver", "module flavour", before_.driver.flavour, after_.driver.flavour);
    add("driver", "GSP firmware in use", before_.driver.gsp, after_.driver.gsp);
    add("kernel", "kernel", before_.system.kernel, after_.system.kernel);
    add("system", "virtual machine", before_.system.guest, after_.system.guest);
    const auto assignments = [](const std::vector<Setting>& settings) {
      std::vector<std::string> words;
      words.reserve(settings.size());
      for (const Setting& setting : settings) words.push_back(setting.name + "=" + setting.value);
      return words;
    };
    if (before_.source == after_.source) {
      compare_lists("driver", "module options",
                    [&](const Machine& machine) { return assignments(machine.driver.parameters); });
      compare_lists("environment", "environment", [&](const Machine& machine) {
        return assignments(machine.system.environment);
      });
    }
    if (!before_.system.cmdline.known() || !after_.system.cmdline.known()) return;
    compare_lists("boot options", "boot options", [](const Machine& machine) {
      std::vector<std::string> options;
      const BootOptions booted(*machine.system.cmdline);
      for (const BootOptions::Option& option : booted.all()) {
        if (option.name != "BOOT_IMAGE") options.push_back(option.text());
      }
      return options;
    });
  }

  // The same card in the later machine: by UUID, else by address, else by number.
  [[nodiscard]] const Gpu* later(const Gpu& gpu) const {
    for (const Gpu& other : after_.gpus) {
      if (gpu.uuid.known() && other.uuid.is(*gpu.uuid) && after_.source == Source::live)
        return &other;
    }
    if (const Gpu* in_place = after_.gpu_at(gpu.bus_id)) return in_place;
    const auto index = static_cast<std::size_t>(gpu.index);
    return index < after_.gpus.size() && !(gpu.bus_id && after_.gpus[index].bus_id)
               ? &after_.gpus[index]
               : nullptr;
  }

  // The power cap is a part of normal work. Without the clocks, the reasons were not read either.
  static std::string throttling_of(const Gpu& gpu) {
    std::vector<std::string> reasons;
    for (const Throttle throttle : gpu.throttles) {
      if (throttle != Throttle::power_cap) reasons.emplace_back(name_of(throttle));
    }
    return reasons.empty() && gpu.max_sm_clock_mhz.known() ? "none" : join(reasons, ", ");
  }

  void compare_gpus() {
    if (!before_.gpus.empty() && !after_.gpus.empty())
      add("slot", "number of GPUs", std::to_string(before_.gpus.size()),
          std::to_string(after_.gpus.size()));
    if (before_.gpus.empty() || after_.gpus.empty())
      add("iommu", "IOMMU mode", before_.system.iommu_default, after_.system.iommu_default);
    for (const Gpu& was : before_.gpus) {
      const Gpu* now = later(was);
      if (!now) continue;
      const std::string which = fmt::format("GPU {}", now->index);
      add("slot", "address", was.bus_id ? was.bus_id->text() : "",
          now->bus_id ? now->bus_id->text() : "", which);
      add("slot", "card", was.uuid, now->uuid, which);
      add("iommu", "IOMMU mode", pci::iommu_type(before_, was), pci::iommu_type(after_, *now),
          which);
      const Hop old_link = hops_above(before_, was).front();
      const Hop new_link = hops_above(after_, *now).front();
      add("link", "PCIe lanes", old_link.width, new_link.width, which);
      add("link", "PCIe generation", old_link.generation, new_link.generation, which);
      const Hop old_uplink = narrowest_uplink(before_, was);
      const Hop new_uplink = narrowest_uplink(after_, *now);
      add("link", "uplink's PCIe lanes", old_uplink.width, new_uplink.width, which);
      add("link", "uplink's PCIe generation", old_uplink.generation, new_uplink.generation, which);
      add("link", "active NVLinks", was.nvlinks.active, now->nvlinks.active, which);
      add("throttling", "throttling", throttling_of(was), throttling_of(*now), which);
      add("gpu", "MIG", was.mig, now->mig, which);
      add("gpu", "BAR1 bytes", was.bar1_bytes, now->bar1_bytes, which);
      add("gpu", "uncorrectable ECC errors", was.ecc_uncorrectable, now->ecc_uncorrectable, which);
      if (was.verdict != GpuVerdict::untested && now->verdict != GpuVerdict::untested)
        add("verdict", "verdict", std::string(name_of(was.verdict)),
            std::string(name_of(now->verdict)), which);
    }
  }

  void compare_bridges() {
    const auto state = [](const PciDevice& device) {
      return !device.acs_control.known() ? ""
             : pci::redirects(device)    ? "redirects"
                                         : "does not redirect";
    };
    for (const PciDevice& was : before_.pci) {
      if (const PciDevice* now = after_.device(was.bus_id))
        add("acs", "ACS", state(was), state(*now), was.bus_id.text());
    }
  }

  [[nodiscard]] static std::string outcome_of(const Machine& machine, const Pair& pair) {
    return pair.verdict == PairVerdict::untested && machine.source == Source::text
               ? ""
               : std::string(name_of(pair.verdict));
  }

  void compare_pairs() {
    for (const Pair& was : before_.pairs) {
      const Gpu* from = later(before_.gpu(was.from));
      const Gpu* to = later(before_.gpu(was.to));
      const Pair* now = from && to ? after_.pair(from->index, to->index) : nullptr;
      if (!now) continue;
      add("verdict", "verdict", outcome_of(before_, was), outcome_of(after_, *now), now->label());
      add("claim", "the driver offers P2P", was.claimed, now->claimed, now->label());
      add("claim", "NVML's status", refusal_status(was), refusal_status(*now), now->label());
      add("slot", "path", was.path, now->path, now->label());
      add("link", "NVLinks", was.nvlinks, now->nvlinks, now->label());
    }
    const auto complaints = [](const Machine& machine) {
      return machine.observed.empty()
                 ? std::string("none")
                 : std::string(name_of(*std::ranges::min_element(machine.observed)));
    };
    add("verdict", "symptom", complaints(before_), complaints(after_));
  }

  // Marks the changes to the links that this measurement crosses.
  void blame_links(const Measurement& measurement) {
    const int from = measurement.from.value();
    const int to = measurement.to.value_or(from);
    const auto uses_nvlink = [&](const Machine& machine) {
      const Pair* pair = machine.pair(from, to);
      return pair && !pair->on_pcie() && !measurement.benchmark()->staged;
    };
    const bool by_nvlink = uses_nvlink(before_) || uses_nvlink(after_);
    const std::array places{gpu_list({from}), gpu_list({to}), fmt::format("{}->{}", from, to)};
    for (Change& change : changes) {
      change.explains |= change.kind == "link" && contains(change.subject, "NVLink") == by_nvlink &&
                         std::ranges::find_first_of(change.where, places) != change.where.end();
    }
  }

  void compare_measurements() {
    using Key = std::tuple<std::string, std::optional<int>, std::optional<int>,
                           std::optional<std::int64_t>>;
    std::map<Key, const Measurement*> earlier;
    for (const Measurement& measurement : before_.measurements) {
      if (measurement.value && measurement.unit == "GB/s")
        earlier[{measurement.test, measurement.from, measurement.to, measurement.bytes}] =
            &measurement;
    }
    for (const Measurement& measurement : after_.measurements) {
      const auto was =
          earlier.find({measurement.test, measurement.from, measurement.to, measurement.bytes});
      if (was == earlier.end() || !measurement.value) continue;
      const double old_value = was->second->value.value();
      if (!differ_beyond_noise(old_value, *measurement.value)) continue;
      if (links_account_for(ceiling_of(before_, *was->second).value_or(0),
                            ceiling_of(after_, measurement).value_or(0),
                            *measurement.value / old_value)) {
        blame_links(measurement);
      } else {
        ++beyond_links;
      }
      const int from = measurement.from.value_or(0);
      add("bandwidth", measurement.test, fmt::format("{:.3g} GB/s", old_value),
          fmt::format("{:.3g} GB/s", *measurement.value),
          measurement.to     ? fmt::format("{}->{}", from, *measurement.to)
          : measurement.from ? fmt::format("GPU {}", from)
                             : "all ranks");
    }
  }

  // The same port in the later machine: by GUID, else by address, else by name.
  [[nodiscard]] const Nic* later(const Nic& nic) const {
    const auto likeness = [&](const Nic& other) {
      if (nic.port && other.port && nic.port != other.port) return 0;
      if (!nic.guid.empty() && nic.guid == other.guid) return 4;
      if (!nic.bus_id || !other.bus_id) return nic.name == other.name ? 1 : 0;
      return nic.bus_id != other.bus_id ? 0 : nic.name == other.name ? 3 : 2;
    };
    const auto best = std::ranges::max_element(after_.nics, {}, likeness);
    return best != after_.nics.end() && likeness(*best) > 0 ? &*best : nullptr;
  }

  void compare_nics() {
    const auto ports = [](const Machine& machine) {
      const auto count = active_ports(machine);
      return count ? std::to_string(*count) : "";
    };
    const auto memlock = [](const Machine& machine) {
      const Fact<std::int64_t>& bytes = machine.system.memlock_bytes;
      return !bytes.known() ? "" : *bytes < 0 ? "unlimited" : size_text(*bytes);
    };
    add("nic", "active NIC ports", ports(before_), ports(after_));
    add("peermem", "peer-memory module loaded", before_.system.peermem, after_.system.peermem);
    add("memlock", "locked-memory limit", memlock(before_), memlock(after_));
    for (const Nic& was : before_.nics) {
      const Nic* now = later(was);
      if (!now) continue;
      const std::string which =
          now->port > 1 ? fmt::format("{} port {}", now->name, now->port.value()) : now->name;
      add("nic", "port state", was.state, now->state, which);
      add("nic rate", "port rate in Gb/s", was.rate, now->rate, which);
      add("nic", "link layer", was.link_layer, now->link_layer, which);
      add("nic firmware", "NIC firmware", was.firmware, now->firmware, which);
    }
  }

  void compare_nic_measurements(const NicPath& was, const NicPath& now, const Nic& old_port,
                                const Nic& port) {
    for (const Measurement& measurement : now.measurements) {
      const auto old = std::ranges::find(was.measurements, measurement.test, &Measurement::test);
      if (old == was.measurements.end() || !(old->value > 0) || !measurement.value ||
          old->bytes != measurement.bytes)
        continue;
      const double old_value = old->value.value();
      if (!differ_beyond_noise(old_value, *measurement.value)) continue;
      const bool by_rate = links_account_for(old_port.rate.value_or(0), port.rate.value_or(0),
                                             *measurement.value / old_value);
      for (Change& change : changes)
        change.explains |= by_rate && change.kind == "nic rate" && has(change.where, port.name);
      add("bandwidth", measurement.test, fmt::format("{:.3g} GB/s", old_value),
          fmt::format("{:.3g} GB/s", *measurement.value), now.label());
    }
  }

  void compare_nic_paths() {
    if (before_.source == Source::text || after_.source == Source::text) return;
    for (const NicPath& was : before_.nic_paths) {
      const Gpu* gpu = later(before_.gpu(was.gpu));
      const Nic* old_port = before_.nic(was.nic);
      const Nic* port = old_port ? later(*old_port) : nullptr;
      if (!gpu || !port) continue;
      const auto now =
          std::ranges::find(after_.nic_paths, NicPathId{gpu->index, port->name}, &NicPath::id);
      if (now == after_.nic_paths.end()) continue;
      add("verdict", "verdict", std::string(name_of(was.verdict)),
          std::string(name_of(now->verdict)), now->label());
      compare_nic_measurements(was, *now, *old_port, *port);
    }
  }

  const Machine& before_;
  const Machine& after_;
};

bool is_outcome(const Change& change) {
  return change.kind == "verdict" || change.kind == "claim" || change.kind == "bandwidth";
}

bool has_kind(const std::vector<Change>& changes, std::string_view kind) {
  return std::ranges::find(changes, kind, &Change::kind) != changes.end();
}

void mark_explanations(const std::vector<Finding>& findings, std::vector<Change>& changes) {
  if (std::ranges::none_of(changes, is_outcome)) return;
  for (Change& change : changes) {
    const auto related = causes_by_kind().find(change.kind);
    if (related == causes_by_kind().end()) continue;
    const std::string options = change.before + change.after;
    if (change.kind == "boot options" && !contains(options, "iommu") && !contains(options, "acs"))
      continue;
    const auto fits = [&](const Finding& finding) { return has(related->second, finding.cause); };
    change.explains |= std::ranges::any_of(findings, fits) ||
                       (change.kind == "driver" && has_kind(changes, "claim"));
  }
}

}  // namespace

void compare(const Report& earlier, Report& after) {
  Comparison comparison(earlier.machine, after.machine);
  std::vector<Change>& changes = comparison.changes;
  std::vector<Finding> findings = after.findings;
  findings.insert(findings.end(), earlier.findings.begin(), earlier.findings.end());
  mark_explanations(findings, changes);
  std::ranges::stable_sort(changes, std::greater{}, [](const Change& change) {
    return std::pair(change.explains, is_outcome(change));
  });

  const auto by_firmware = [](const Change& change) {
    return change.kind == "claim" && (change.before == "CNS" || change.after == "CNS" ||
                                      change.before == "GNS" || change.after == "GNS");
  };
  if (has_kind(changes, "driver") && std::ranges::any_of(changes, by_firmware)) {
    after.remarks.emplace_back(
        "That answer comes from NVIDIA's closed firmware, so only NVIDIA can say why it changed. A "
        "bug report to them needs, under each driver: "
        "nvidia-bug-report.log.gz; `nvidia-smi topo -p2p r` and `-p2p w`; `lspci -nn -vvv` as "
        "root, for the switch's and chipset's ids and the ACS bits; "
        "/proc/driver/nvidia/version and params, for the module's flavour and GSP; the IOMMU "
        "groups' types; and any DMAR or AMD-Vi fault lines.");
  } else if (std::ranges::any_of(changes, is_outcome) &&
             std::ranges::none_of(changes, &Change::explains)) {
    after.remarks.emplace_back(
        "The results differ, and no change that both sides show explains it.");
  } else if (comparison.beyond_links > 0 && std::ranges::all_of(changes, [](const Change& change) {
               return !change.explains || change.kind == "link";
             })) {
    after.remarks.push_back("The links' changes do not account for the whole change in " +
                            count_of(comparison.beyond_links, "figure") + ".");
  }
  after.changes = std::move(changes);
}

}  // namespace p2pdoctor::diagnose
