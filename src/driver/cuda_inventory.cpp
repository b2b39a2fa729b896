#include <fmt/format.h>

#include "driver/cuda.hpp"
#include "driver/inventory.hpp"

namespace p2pdoctor::driver {
namespace {

std::string uuid_text(const Uuid& uuid) {
  std::string text = "GPU";
  for (std::size_t i = 0; i < uuid.bytes.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", uuid.bytes.at(i));
  }
  return text;
}

int device_at(int ordinal) {
  int device = 0;
  cuda().device_get(&device, ordinal);
  return device;
}

void describe_device(int ordinal, Machine& machine) {
  const Evidence from{"CUDA"};
  const int device = device_at(ordinal);
  std::array<char, 256> text{};
  cuda().device_bus_id(text.data(), 64, device);
  const auto bus_id = BusId::parse(text.data());
  if (!bus_id) return machine.note(fmt::format("CUDA device {} has no PCI address.", ordinal));
  Gpu& gpu = machine.ensure_gpu(*bus_id);
  gpu.cuda_ordinal.set_if_unknown(ordinal, from);
  if (cuda().device_name.attempt(text.data(), 255, device) == 0) gpu.name.set(text.data(), from);
  if (Uuid uuid{}; cuda().device_uuid.attempt(&uuid, device) == 0)
    gpu.uuid.set(uuid_text(uuid), from);
  if (std::size_t bytes = 0; cuda().device_memory.attempt(&bytes, device) == 0) {
    gpu.memory_bytes.set(static_cast<std::int64_t>(bytes), from);
  }
  const auto attribute = [&](int which) {
    int value = 0;
    return cuda().device_attribute.attempt(&value, which, device) == 0 ? std::optional(value)
                                                                       : std::nullopt;
  };
  if (const auto major = attribute(cu::major)) {
    gpu.compute_capability.set(*major * 10 + attribute(cu::minor).value_or(0), from);
  }
  if (const auto mode = attribute(cu::compute_mode)) gpu.exclusive.set(*mode != 0, from);
  if (const auto claim = attribute(cu::has_multicast)) gpu.multicast.set(*claim != 0, from);
  if (const auto claim = attribute(cu::has_gpudirect)) gpu.gpudirect.set(*claim != 0, from);
  if (const auto claim = attribute(cu::has_dma_buf)) gpu.dma_buf.set(*claim != 0, from);
  if (attribute(cu::has_watchdog) == 1) gpu.drives_display.set(true, from);
}

void ask_claims(const Gpu& from, const Gpu& to, Pair& pair) {
  const int accessor = device_at(*from.cuda_ordinal);
  const int owner = device_at(*to.cuda_ordinal);
  int answer = 0;
  if (cuda().can_access_peer.attempt(&answer, accessor, owner) == 0) {
    pair.claimed.set(answer != 0, {cuda().can_access_peer.symbol()});
  }
  if (cuda().peer_attribute.attempt(&answer, cu::peer_atomics, accessor, owner) == 0) {
    pair.atomics_claimed.set(answer != 0, {cuda().peer_attribute.symbol()});
  }
}

void list_devices(Machine& machine) {
  if (int version = 0; cuda().version.attempt(&version) == 0)
    machine.driver.cuda_version.set(version, {"CUDA"});
  cuda().init(0);
  int count = 0;
  cuda().device_count(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) describe_device(ordinal, machine);
  for (const Gpu& from : machine.gpus) {
    for (const Gpu& to : machine.gpus) {
      if (&from != &to) ask_claims(from, to, machine.ensure_pair(from.index, to.index));
    }
  }
}

}  // namespace

Machine ask_cuda() {
  Machine machine;
  try {
    list_devices(machine);
  } catch (const DriverError& error) {
    machine.note(fmt::format("CUDA is not usable: {}.", error.what()));
    if (error.code() != missing_entry_point && error.code() != cu::no_device) {
      machine.record({.kind = EventKind::cuda_error,
                      .code = error.code(),
                      .evidence = {"CUDA", {}, error.what()}});
    }
  }
  return machine;
}

}  // namespace p2pdoctor::driver
