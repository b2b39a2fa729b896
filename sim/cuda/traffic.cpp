#include "cuda/traffic.hpp"

#include <algorithm>
#include <set>

#include "cuda/memory.hpp"
#include "description.hpp"

namespace sim {
namespace {

int owner_of_memory(Address address) {
  const auto memory = find_allocation(address);
  return memory ? memory->gpu.load() : host;
}

// The PCIe links that the data crosses, each with its direction.
std::set<std::string> links_of(const Flow& flow) {
  std::set<std::string> links;
  if (flow.sender == flow.receiver || (flow.between_gpus() && machine().has_nvlink())) return links;
  const bool redirected = (machine().switch_port_acs & 0x2c) != 0;
  const auto climb = [&](int gpu, int other, const char* way) {
    for (const std::string& device :
         gpu == host ? std::vector<std::string>{} : machine().gpu(gpu).chain) {
      if (other == host || redirected || !std::ranges::count(machine().gpu(other).chain, device))
        links.insert(device + way);
    }
  };
  climb(flow.sender, flow.receiver, " up");
  climb(flow.receiver, flow.sender, " down");
  if (flow.between_gpus() &&
      machine().gpu(flow.sender).socket != machine().gpu(flow.receiver).socket)
    links.insert("from socket " + std::to_string(machine().gpu(flow.sender).socket));
  return links;
}

}  // namespace

struct Traffic::Batch {
  std::vector<Flow> flows;
};

std::shared_ptr<Traffic::Batch>& Traffic::open_batch() {
  static auto* const batch = new std::shared_ptr<Batch>;
  return *batch;
}

Traffic::Traffic(const Stream& stream, Address to, Address from)
    : flow_{&stream, owner_of_memory(from), owner_of_memory(to)} {
  const std::lock_guard lock(driver_mutex());
  if (!open_batch()) open_batch() = std::make_shared<Batch>();
  batch_ = open_batch();
  if (!std::ranges::count(batch_->flows, flow_)) batch_->flows.push_back(flow_);
}

void Traffic::host_has_waited() {
  const std::lock_guard lock(driver_mutex());
  open_batch().reset();
}

// Those of other streams: what is on its own comes before or after it.
std::vector<Flow> Traffic::flows() const {
  const std::lock_guard lock(driver_mutex());
  std::vector<Flow> others = batch_ ? batch_->flows : std::vector<Flow>{};
  std::erase_if(others, [&](const Flow& other) { return other.stream == flow_.stream; });
  return others;
}

int Traffic::sharers() const {
  std::map<std::string, int> others;
  for (const Flow& other : flows()) {
    for (const std::string& link : links_of(other)) ++others[link];
  }
  int most = 0;
  for (const std::string& link : others.empty() ? std::set<std::string>{} : links_of(flow_))
    most = std::max(most, others[link]);
  return most + 1;
}

bool Traffic::has_company() const { return std::ranges::any_of(flows(), &Flow::between_gpus); }

}  // namespace sim
