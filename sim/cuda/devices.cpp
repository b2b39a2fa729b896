#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>

#include "cuda/context.hpp"
#include "description.hpp"

namespace sim {
namespace {

std::atomic<bool> initialised = false;

std::vector<int> number_devices() {
  std::vector<int> order = machine().cuda_order;
  const char* wanted_order = std::getenv("CUDA_DEVICE_ORDER");
  if (order.empty() || (wanted_order && std::string(wanted_order) == "PCI_BUS_ID")) {
    order.clear();
    for (const Gpu& gpu : machine().gpus) order.push_back(gpu.index);
  }
  std::erase_if(order, [](int gpu) { return machine().gpu(gpu).hidden; });
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (!visible) return order;

  // The list ends at its first entry that names no GPU.
  std::vector<int> chosen;
  std::istringstream entries(visible);
  for (std::string entry; std::getline(entries, entry, ',');) {
    std::size_t ordinal = 0;
    const auto found = std::ranges::find_if(order, [&](int gpu) {
      return entry == std::to_string(ordinal++) || entry == machine().gpu(gpu).uuid();
    });
    if (found == order.end()) break;
    chosen.push_back(*found);
  }
  return chosen;
}

const std::vector<int>& devices() {
  static const auto* const numbered = new std::vector<int>(number_devices());
  return *numbered;
}

const Gpu& described(int device) { return machine().gpu(gpu_of_device(device)); }

int attribute_of(const Gpu& gpu, int which) {
  const auto hex = [&](std::size_t at) {
    return std::stoi(gpu.bus_id().substr(at, 2), nullptr, 16);
  };
  const std::map<int, int> values{{16, 1},  // one multiprocessor keeps grids small
                                  {17, gpu.display ? 1 : 0},
                                  {20, gpu.exclusive ? 3 : 0},
                                  {33, hex(5)},
                                  {34, hex(8)},
                                  {38, 65536},
                                  {41, 1},
                                  {50, gpu.domain()},
                                  {75, gpu.capability / 10},
                                  {76, gpu.capability % 10},
                                  {83, gpu.capability >= 30 ? 1 : 0},
                                  {100, machine().grace() ? 1 : 0},
                                  {102, machine().cuda_version >= 10020 ? 1 : 0},
                                  {116, gpu.does_rdma() ? 1 : 0},
                                  {124, gpu.does_rdma() && machine().dma_buf ? 1 : 0},
                                  {132, machine().multicast ? 1 : 0}};
  require(values.contains(which), invalid_value);
  return values.at(which);
}

void write_text(char* destination, int room, const std::string& text) {
  require(destination && room > 0, invalid_value);
  std::snprintf(destination, static_cast<std::size_t>(room), "%s", text.c_str());
}

}  // namespace

int call(const std::function<void()>& body) {
  try {
    require(initialised, not_initialized);
    body();
    return 0;
  } catch (const Failure& failure) {
    return failure.status;
  }
}

int gpu_of_device(int device) {
  require(device >= 0 && static_cast<std::size_t>(device) < devices().size(), invalid_device);
  return devices()[static_cast<std::size_t>(device)];
}

CUDA_API(cuInit, unsigned /*flags*/) {
  if (machine().hang_in == "cuInit") hang_forever();
  if (machine().init_error != 0) return machine().init_error;
  initialised = !devices().empty();
  return initialised ? 0 : int{no_device};
}

CUDA_API(cuDriverGetVersion, int* version) {
  *version = machine().cuda_version;
  return 0;
}

CUDA_API(cuGetErrorString, int /*status*/, const char** text) {
  *text = "simulated";
  return 0;
}

CUDA_API(cuDeviceGetCount, int* count) {
  return call([&] { *count = static_cast<int>(devices().size()); });
}

CUDA_API(cuDeviceGet, int* device, int ordinal) {
  return call([&] {
    gpu_of_device(ordinal);
    *device = ordinal;
  });
}

CUDA_API(cuCtxGetDevice, int* device) {
  return call([&] {
    *device =
        static_cast<int>(std::ranges::find(devices(), current_context().gpu) - devices().begin());
  });
}

CUDA_API(cuDeviceGetName, char* name, int room, int device) {
  return call([&] { write_text(name, room, described(device).name); });
}

CUDA_API(cuDeviceGetPCIBusId, char* bus_id, int room, int device) {
  return call([&] { write_text(bus_id, room, described(device).bus_id()); });
}

CUDA_API(cuDeviceGetUuid, unsigned char* uuid, int device) {
  return call([&] {
    std::string digits = described(device).uuid().substr(3);
    std::erase(digits, '-');
    for (std::size_t i = 0; i < 16; ++i)
      uuid[i] = static_cast<unsigned char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  });
}

CUDA_API(cuDeviceTotalMem_v2, std::size_t* bytes, int device) {
  return call([&] { *bytes = static_cast<std::size_t>(described(device).memory_mib) << 20; });
}

CUDA_API(cuDeviceGetAttribute, int* value, int which, int device) {
  return call([&] { *value = attribute_of(described(device), which); });
}

CUDA_API(cuDeviceCanAccessPeer, int* can, int device, int peer) {
  return call([&] {
    *can = device != peer && machine().claimed(gpu_of_device(device), gpu_of_device(peer)) ? 1 : 0;
  });
}

CUDA_API(cuDeviceGetP2PAttribute, int* value, int which, int device, int peer) {
  return call([&] {
    require(device != peer, invalid_device);
    require(which >= 1 && which <= 5, invalid_value);
    const bool claimed = machine().claimed(gpu_of_device(device), gpu_of_device(peer));
    *value = claimed && (which == 2 || which == 4 || (which == 3 && machine().atomics)) ? 1 : 0;
  });
}

}  // namespace sim
