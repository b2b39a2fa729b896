#include "engine/nic_choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/standing.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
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
  for (const auto& [result, gpus] : diagnose::open_faults(record, machine)) {
    const auto nic = std::ranges::find(machine.nics, result->subject.nic, &Nic::id);
    if (nic != machine.nics.end() && !gpus.empty() && machine.gpu(gpus.front()).in_scope)
      machine.ensure_nic_path({gpus.front(), nic->name});
  }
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

void refresh_nics(const Machine& now, Machine& stored) {
  // A container may be shown no NIC at all.
  if (stored.nics.empty() || (now.nics.empty() && now.system.container.is(true))) return;
  if (now.system.peermem.known()) stored.system.peermem = now.system.peermem;
  for (Nic& nic : stored.nics) {
    const auto same = std::ranges::find_if(now.nics, [&](const Nic& other) {
      return other.id() == nic.id() && other.port == nic.port;
    });
    if (same != now.nics.end()) {
      nic.state = same->state;
      nic.rate = same->rate;
    } else if (!now.system.container.is(true)) {
      nic.state.set(PortState::down, {"sysfs", {}, "it is gone"});
      nic.rate = {};
    }
  }
}

}  // namespace p2pdoctor::engine
