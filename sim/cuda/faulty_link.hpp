#pragma once

#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "cuda/memory.hpp"
#include "description.hpp"

namespace sim {

// One transfer's way over a faulty link: a copy, a kernel or a migration.
struct Passage {
  long transfer = 0;  // its number among all transfers
  std::size_t bytes = 0;
  bool after_fence = false;
  int flags = 0;
  struct HeldWrite {
    char* destination;
    std::vector<char> data;
  };
  std::vector<HeldWrite> overtaken{};  // written before a flag that has already landed

  void land_all();
};

// What a fault does to the accesses that cross it.
class FaultyLink {
 public:
  explicit FaultyLink(Fault fault) : fault_(std::move(fault)) {}

  // The fault on this mechanism from a GPU or a NIC to a GPU's memory, if any. Some change no data,
  // and are not found here.
  static FaultyLink* find(int from, int to, std::string_view probe, bool in_company = false);
  static bool suffers(FaultKind kind, int from, int to, std::string_view probe, bool in_company);

  void read(Passage& passage, Allocation& memory, std::size_t offset, char* into,
            std::size_t bytes);
  void write(Passage& passage, Allocation& memory, std::size_t offset, const char* from,
             std::size_t bytes);

 private:
  void strike() const;
  char* private_copy(const Allocation& memory);
  bool is_first(const Passage& passage);
  void flip_a_bit(Passage& passage, char* data, std::size_t bytes);

  Fault fault_;
  std::mutex mutex_;
  std::map<Address, std::vector<char>> private_copies_;
  long first_transfer_ = 0;
  bool flipped_ = false;
};

}  // namespace sim
