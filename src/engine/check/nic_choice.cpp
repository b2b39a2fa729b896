#include "engine/check/nic_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "judge/report.hpp"
#include "pci/tree.hpp"

namespace p2pdoctor::engine {
namespace {

void expect_nics(const Machine& machine, const std::vector<std::string>& names) {
  std::vector<std::string> known;
  for (const Nic& nic : machine.nics) add_once(known, nic.name);
  for (const std::string& name : names) {
    if (!has(known, name))
      throw InputError(fmt::format("--nics: there is no NIC '{}'; there are: {}", name,
                                   known.empty() ? "none" : join(known, ", ")));
  }
}

// Only the test that found a fault can clear it, and one check must do for a repaired machine.
void add_faulty_paths(Machine& machine, const Record& record) {
  for (const auto& [result, gpus] : judge::open_faults(record, machine)) {
    for (const Route& route :
         judge::routes_of(*result, judge::test_table().find(result->probe.name))) {
      const auto gpu = machine.index_of(route.from);
      const auto nic = std::ranges::find(machine.nics, route.to.id, &Nic::id);
      if (gpu && machine.gpu(*gpu).in_scope && nic != machine.nics.end() && !nic->lost)
        machine.ensure_nic_path({*gpu, nic->name});
    }
  }
}

auto same_port(auto& nics, const Nic& nic) {
  return std::ranges::find_if(nics, [&](const Nic& other) {
    return other.port == nic.port &&
           (other.id() == nic.id() || (nic.bus_id && other.bus_id == nic.bus_id));
  });
}

void mark_gone(Nic& nic) {
  nic.state.set(PortState::down, {"sysfs", {}, "it is gone"});
  nic.rate = {};
  nic.lost = nic.bus_id && !nic.is_virtual;
}

}  // namespace

void choose_nic_paths(Machine& machine, const NicChoice& choice, const Record& record) {
  using Kind = NicChoice::Kind;
  expect_nics(machine, choice.names);
  if (machine.nics.empty() || machine.nics_left_out || machine.source == Source::loopback) return;
  if (choice.kind == Kind::nearest) {
    pci::add_nearest_nic_paths(machine);
    add_faulty_paths(machine, record);
  }
  for (const int gpu : machine.gpus_in_scope()) {
    if (!machine.gpu(gpu).cuda_ordinal.known()) continue;
    for (const Nic& nic : machine.nics) {
      if (has(choice.names, nic.name) ||
          (choice.kind == Kind::all && nic.active() && !nic.testable.is(false)))
        machine.ensure_nic_path({gpu, nic.name});
    }
  }
  pci::trace_paths(machine);
}

// A container is shown only some NICs, or none.
void add_lost_nics(const Machine& earlier, Machine& now) {
  for (Nic nic : earlier.nics) {
    if (same_port(now.nics, nic) != now.nics.end() || (now.system.container.is(true) && !nic.lost))
      continue;
    mark_gone(nic);
    // Another card may have taken its name.
    if (now.nic(nic.name) && !now.nic(nic.name)->lost)
      nic.name = nic.bus_id.value_or(BusId{}).text();
    if (nic.lost) now.nics.push_back(std::move(nic));
  }
}

void refresh_nics(const Machine& now, bool same_boot, Machine& stored) {
  if (now.system.peermem.known()) stored.system.peermem = now.system.peermem;
  for (Nic& nic : stored.nics) {
    if (same_boot && !now.system.container.is(true) && same_port(now.nics, nic) == now.nics.end())
      mark_gone(nic);
  }
  for (const Nic& nic : now.nics) {
    auto known = same_port(stored.nics, nic);
    if (known == stored.nics.end()) {
      const bool name_is_taken = stored.nic(nic.name) && stored.nic(nic.name)->id() != nic.id();
      known = stored.nics.insert(known, nic);
      if (name_is_taken) known->name = nic.id();
    }
    std::tie(known->guid, known->state, known->rate, known->lost) =
        std::tie(nic.guid, nic.state, nic.rate, nic.lost);
    for (const PciDevice* device = now.device(nic.bus_id); device && !stored.device(device->bus_id);
         device = now.device(device->parent))
      stored.pci.push_back(*device);
  }
}

}  // namespace p2pdoctor::engine
