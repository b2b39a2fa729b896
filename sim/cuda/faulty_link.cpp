#include "cuda/faulty_link.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace sim {
namespace {

constexpr std::size_t alias_period = 2 << 20;
constexpr std::size_t large_transfer = 512 << 10;

// A fault of the link spares a copy that goes through the host, unless it is aimed at that.
bool touches(const Fault& fault, int from, int to, std::string_view probe, bool in_company) {
  if (fault.under_load && !in_company) return false;
  if (fault.kind == FaultKind::reorder && !fault.by_nic() && probe != "signal") return false;
  return fault.from == from && fault.to == to &&
         (fault.probe.empty() ? probe != "staged-copy" : fault.probe == probe);
}

// Calls `move` with each stretch of an access whose addresses wrap, and its place in the access.
void wrap_around(std::size_t offset, std::size_t bytes, const auto& move) {
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t at = (offset + done) % alias_period;
    const std::size_t stretch = std::min(bytes - done, alias_period - at);
    move(at, done, stretch);
    done += stretch;
  }
}

// The write after a fence is a flag. One flag in a thousand overtakes its data, which then lands
// only when the transfer ends.
void write_out_of_order(Passage& passage, char* destination, const char* from, std::size_t bytes) {
  const bool is_flag = std::exchange(passage.after_fence, false);
  if (is_flag) ++passage.flags;
  if (is_flag || passage.flags % 1000 != 999) {
    std::memcpy(destination, from, bytes);
  } else {
    passage.overtaken.push_back({destination, {from, from + bytes}});
  }
}

}  // namespace

void Passage::land_all() {
  for (const HeldWrite& write : std::exchange(overtaken, {}))
    std::memcpy(write.destination, write.data.data(), write.data.size());
}

FaultyLink* FaultyLink::find(int from, int to, std::string_view probe, bool in_company) {
  static auto* const links = [] {
    auto* all = new std::deque<FaultyLink>;
    for (const Fault& fault : machine().faults) all->emplace_back(fault);
    return all;
  }();
  for (FaultyLink& link : *links) {
    const bool spares_data =
        link.fault_.kind == FaultKind::slow || link.fault_.kind == FaultKind::replays;
    if (!spares_data && touches(link.fault_, from, to, probe, in_company)) return &link;
  }
  return nullptr;
}

bool FaultyLink::suffers(FaultKind kind, int from, int to, std::string_view probe,
                         bool in_company) {
  return std::ranges::any_of(machine().faults, [&](const Fault& fault) {
    return fault.kind == kind && touches(fault, from, to, probe, in_company);
  });
}

void FaultyLink::strike() const {
  if (fault_.kind == FaultKind::crash) {
    ::prctl(PR_SET_DUMPABLE, 0);
    std::signal(SIGSEGV, SIG_DFL);
    std::raise(SIGSEGV);
  }
  if (fault_.kind == FaultKind::freeze) freeze_machine();
  if (fault_.kind == FaultKind::hang) hang_forever();
}

char* FaultyLink::private_copy(const Allocation& memory) {
  std::vector<char>& copy = private_copies_[memory.base()];
  copy.resize(memory.size);
  return copy.data();
}

bool FaultyLink::is_first(const Passage& passage) {
  if (first_transfer_ == 0) first_transfer_ = passage.transfer;
  return first_transfer_ == passage.transfer;
}

void FaultyLink::flip_a_bit(Passage& passage, char* data, std::size_t bytes) {
  passage.bytes += bytes;
  if (flipped_ || passage.bytes < (fault_.under_load ? large_transfer / 8 : large_transfer)) return;
  data[bytes / 2] ^= 0x10;
  flipped_ = true;
}

void FaultyLink::read(Passage& passage, Allocation& memory, std::size_t offset, char* into,
                      std::size_t bytes) {
  strike();
  const std::lock_guard lock(mutex_);
  if (fault_.kind == FaultKind::stale && is_first(passage)) {
    std::memcpy(private_copy(memory) + offset, memory.data + offset, bytes);
  }
  if (fault_.kind == FaultKind::zeros) {
    std::memset(into, 0, bytes);
  } else if (fault_.kind == FaultKind::mirror || fault_.kind == FaultKind::stale) {
    std::memcpy(into, private_copy(memory) + offset, bytes);
  } else if (fault_.kind == FaultKind::alias) {
    wrap_around(offset, bytes, [&](std::size_t at, std::size_t done, std::size_t stretch) {
      std::memcpy(into + done, memory.data + at, stretch);
    });
  } else {
    std::memcpy(into, memory.data + offset, bytes);
    if (fault_.kind == FaultKind::bitflip) flip_a_bit(passage, into, bytes);
  }
}

void FaultyLink::write(Passage& passage, Allocation& memory, std::size_t offset, const char* from,
                       std::size_t bytes) {
  strike();
  const std::lock_guard lock(mutex_);
  if (fault_.kind == FaultKind::zeros || (fault_.kind == FaultKind::stale && !is_first(passage)))
    return;
  if (fault_.kind == FaultKind::mirror) {
    std::memcpy(private_copy(memory) + offset, from, bytes);
  } else if (fault_.kind == FaultKind::alias) {
    wrap_around(offset, bytes, [&](std::size_t at, std::size_t done, std::size_t stretch) {
      std::memcpy(memory.data + at, from + done, stretch);
    });
  } else if (fault_.kind == FaultKind::reorder) {
    write_out_of_order(passage, memory.data + offset, from, bytes);
  } else {
    std::memcpy(memory.data + offset, from, bytes);
    if (fault_.kind == FaultKind::bitflip) flip_a_bit(passage, memory.data + offset, bytes);
  }
}

}  // namespace sim
