#include <algorithm>

#include "base/text.hpp"
#include "model/inventory/merge.hpp"
#include "parse/assemble.hpp"

namespace p2pdoctor::parse {
namespace {

using Listing = std::map<int, Gpu>;
using Places = std::map<int, int>;  // from a tool's number to the report's index

int count_of_gpus(const Listing& listing) {
  return listing.empty() ? 0 : listing.rbegin()->first + 1;
}

bool may_be_same_model(const Gpu& a, const Gpu& b) {
  const auto ours = model_words(a.name.value_or(""));
  const auto theirs = model_words(b.name.value_or(""));
  return ours.empty() || theirs.empty() ||
         std::ranges::any_of(ours, [&](const auto& word) { return has(theirs, word); });
}

void absorb(Gpu& gpu, const Gpu& seen) {
  offer_name(gpu, seen.name.value_or(""), seen.name.evidence());
  fill_gaps(gpu, seen);
}

const Gpu* certain_match(const Machine& machine, const Gpu& seen) {
  if (const Gpu* at_address = machine.gpu_at(seen.bus_id)) return at_address;
  const auto same_uuid = [&](const Gpu& gpu) {
    return seen.uuid.known() && gpu.uuid.is(*seen.uuid);
  };
  const auto same_model = [&](const Gpu& gpu) { return may_be_same_model(gpu, seen); };
  if (std::ranges::count_if(machine.gpus, same_uuid) == 1)
    return &*std::ranges::find_if(machine.gpus, same_uuid);
  if (std::ranges::count_if(machine.gpus, same_model) == 1)
    return &*std::ranges::find_if(machine.gpus, same_model);
  return nullptr;
}

// Certain matches first. The rest are taken to follow PCI order among the GPUs of their model,
// which is the rule for nvidia-smi and usual for CUDA; their numbers are then not recorded as
// facts.
Places place(Machine& machine, const Listing& listing, Fact<int> Gpu::*number_field,
             const char* tool) {
  Places places;
  std::vector<bool> taken(machine.gpus.size());
  const auto assign = [&](int number, const Gpu& gpu) {
    const auto index = static_cast<std::size_t>(gpu.index);
    if (places.contains(number) || taken[index]) return false;
    taken[index] = true;
    places[number] = gpu.index;
    return true;
  };
  for (const auto& [number, seen] : listing) {
    const Gpu* match = certain_match(machine, seen);
    if (!match || !assign(number, *match)) continue;
    (machine.gpu(match->index).*number_field)
        .set(number, seen.name.known() ? seen.name.evidence() : Evidence{tool});
  }
  for (const auto& [number, seen] : listing) {
    const auto position = static_cast<std::size_t>(number);
    if (position < machine.gpus.size() && may_be_same_model(machine.gpus[position], seen) &&
        count_of_gpus(listing) == static_cast<int>(machine.gpus.size())) {
      assign(number, machine.gpus[position]);
    }
  }
  for (const bool by_model : {true, false}) {
    for (const auto& [number, seen] : listing) {
      for (const Gpu& gpu : machine.gpus) {
        if (!by_model || may_be_same_model(gpu, seen)) assign(number, gpu);
      }
    }
  }
  for (const auto& [number, index] : places) absorb(machine.gpu(index), listing.at(number));
  return places;
}

// NCCL gives only the bus number of an address.
void complete_addresses(Run& run) {
  for (auto& [number, seen] : run.by_cuda) {
    for (const Gpu& gpu : run.facts.gpus) {
      if (seen.bus_id && !run.facts.gpu_at(seen.bus_id) && gpu.bus_id->bus == seen.bus_id->bus &&
          seen.bus_id->domain == 0)
        seen.bus_id = gpu.bus_id;
    }
  }
}

void list_all_gpus(Run& run) {
  Machine& machine = run.facts;
  for (const Listing* listing : {&run.by_smi, &run.by_cuda}) {
    complete_addresses(run);
    for (const auto& [number, seen] : *listing) {
      if (seen.bus_id) absorb(machine.ensure_gpu(*seen.bus_id), seen);
    }
  }
  machine.order_gpus();
  const auto numbered =
      static_cast<std::size_t>(std::max(count_of_gpus(run.by_smi), count_of_gpus(run.by_cuda)));
  if (machine.gpus.size() >= numbered) return;

  // Only some addresses are known, so they cannot give the order. Those that no tool numbers stay
  // in the report as PCI devices.
  for (const Gpu& gpu : machine.gpus) {
    if (machine.device(gpu.bus_id)) continue;
    PciDevice& device = machine.pci.emplace_back();
    device.bus_id = gpu.bus_id.value();
    device.vendor = nvidia_vendor;
    device.class_code = 0x0300;
  }
  const std::vector<Gpu> located = std::exchange(machine.gpus, std::vector<Gpu>(numbered));
  machine.order_gpus();
  for (const auto& [number, seen] : run.by_smi) absorb(machine.gpu(number), seen);
  // A listing that was cut short shows the first GPUs, and what it says of them must not be lost.
  for (const Gpu& seen : located) {
    const auto free = std::ranges::find_if(
        machine.gpus, [&](const Gpu& gpu) { return !gpu.bus_id && may_be_same_model(gpu, seen); });
    const bool described = seen.bar1_bytes.known() || seen.link.width.known() || seen.mig.known() ||
                           seen.ecc_uncorrectable.known();
    if (described && !machine.gpu_at(seen.bus_id) && free != machine.gpus.end())
      absorb(*free, seen);
  }
}

}  // namespace

std::vector<std::string> model_words(std::string_view name) {
  std::vector<std::string> words;
  if (name.starts_with("Device ") || contains(name, "...")) return words;
  const std::string lowered = lower(name.substr(contains(name, "[") ? name.find('[') : 0));
  for (const auto word : split(lowered, " -/[]()_")) {
    if (word.find_first_of("0123456789") != std::string_view::npos && !word.ends_with("gb"))
      words.emplace_back(word);
  }
  return words;
}

void identify_gpus(Run& run) {
  Machine& machine = run.facts;
  list_all_gpus(run);
  const Places smi = place(machine, run.by_smi, &Gpu::smi_index, "nvidia-smi");
  const Places cuda = place(machine, run.by_cuda, &Gpu::cuda_ordinal, "CUDA");
  for (const auto& [key, seen] : run.pairs) {
    const Places& places = key.numbering == Numbering::smi ? smi : cuda;
    if (key.from == key.to || !places.contains(key.from) || !places.contains(key.to)) continue;
    Pair& pair = machine.ensure_pair(places.at(key.from), places.at(key.to));
    fill_gaps(pair, seen);
    pair.probes.insert(pair.probes.end(), seen.probes.begin(), seen.probes.end());
  }
  renumber_nic_paths(machine, smi);
  for (Measurement& measurement : machine.measurements) {
    if (measurement.from) measurement.from = cuda.at(*measurement.from);
    if (measurement.to) measurement.to = cuda.at(*measurement.to);
  }
}

}  // namespace p2pdoctor::parse
