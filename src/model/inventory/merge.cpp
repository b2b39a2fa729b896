#include "model/inventory/merge.hpp"

#include <algorithm>
#include <cstddef>

namespace p2pdoctor {
namespace {

// Walks one struct's field list, and finds the same field in the other by its offset.
struct GapFiller {
  std::byte* into;
  const std::byte* other;

  template <class T>
  const T& counterpart(T& field) const {
    return *reinterpret_cast<const T*>(other + (reinterpret_cast<std::byte*>(&field) - into));
  }
  template <class T>
  void operator()(const char* /*key*/, Fact<T>& fact) const {
    fact.fill_from(counterpart(fact));
  }
  template <class T>
  void operator()(const char* /*key*/, T& field) const {
    if constexpr (requires { field.fields(*this); }) field.fields(*this);
  }
  void if_present(const char* /*key*/, auto& /*field*/) const {}
};

template <class T>
void fill_facts(T& into, const T& other) {
  const GapFiller filler{reinterpret_cast<std::byte*>(&into),
                         reinterpret_cast<const std::byte*>(&other)};
  into.fields(filler);
}

}  // namespace

void fill_gaps(System& into, const System& other) { fill_facts(into, other); }

void fill_gaps(PciDevice& into, const PciDevice& other) {
  fill_facts(into, other);
  for (const auto field : {&PciDevice::vendor, &PciDevice::device, &PciDevice::class_code,
                           &PciDevice::secondary_bus, &PciDevice::numa_node}) {
    if (!(into.*field)) into.*field = other.*field;
  }
  if (!into.port_type) into.port_type = other.port_type;
}

void fill_gaps(Gpu& into, const Gpu& other) {
  fill_facts(into, other);
  if (!into.bus_id) into.bus_id = other.bus_id;
  if (into.throttles.empty()) into.throttles = other.throttles;
  if (into.process_ids.empty()) into.process_ids = other.process_ids;
  if (into.nvlinks.peers.empty()) into.nvlinks.peers = other.nvlinks.peers;
}

void fill_gaps(Pair& into, const Pair& other) {
  fill_facts(into, other);
  if (!other.on_pcie()) into.transport = other.transport;
}

void merge_by_bus_id(Machine& machine, const std::vector<Machine>& listings) {
  for (const Machine& listing : listings) {
    for (const Gpu& gpu : listing.gpus) fill_gaps(machine.ensure_gpu(gpu.bus_id.value()), gpu);
    for (const Event& event : listing.events) machine.record(event);
    for (const std::string& note : listing.notes) machine.note(note);
    fill_facts(machine.driver, listing.driver);
    // A hypervisor can hide from the CPU flags and still be known to the driver.
    if (listing.system.guest.is(true)) machine.system.guest = listing.system.guest;
    fill_facts(machine.system, listing.system);
  }
  machine.order_gpus();
  for (const Machine& listing : listings) {
    const auto ours = [&](int index) {
      return machine.ensure_gpu(listing.gpu(index).bus_id.value()).index;
    };
    for (const Pair& pair : listing.pairs)
      fill_gaps(machine.ensure_pair(ours(pair.from), ours(pair.to)), pair);
  }
}

void renumber_nic_paths(Machine& machine, const std::map<int, int>& numbers) {
  std::erase_if(machine.nic_paths,
                [&](const NicPath& path) { return !numbers.contains(path.gpu); });
  for (NicPath& path : machine.nic_paths) path.gpu = numbers.at(path.gpu);
}

void replace_gpus(Machine& machine, std::vector<Gpu> gpus) {
  std::ranges::stable_sort(gpus, {}, &Gpu::bus_id);
  std::map<int, int> renumbered;
  int index = 0;
  for (Gpu& gpu : gpus) {
    renumbered[gpu.index] = index;
    gpu.index = index++;
  }
  machine.gpus = std::move(gpus);
  std::erase_if(machine.pairs, [&](const Pair& pair) {
    return !renumbered.contains(pair.from) || !renumbered.contains(pair.to);
  });
  for (Pair& pair : machine.pairs) {
    pair.from = renumbered.at(pair.from);
    pair.to = renumbered.at(pair.to);
  }
  renumber_nic_paths(machine, renumbered);
}

void form_pairs(Machine& machine) {
  const auto scope = machine.gpus_in_scope();
  for (const int from : scope) {
    for (const int to : scope) {
      if (from != to) machine.ensure_pair(from, to);
    }
  }
  const auto order = [](const Pair& pair) { return std::pair(pair.from, pair.to); };
  if (!std::ranges::is_sorted(machine.pairs, {}, order))
    std::ranges::sort(machine.pairs, {}, order);
}

}  // namespace p2pdoctor
