#include "supervise/worker/mismatch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace p2pdoctor::probe {
namespace {

using kernels::u64;

// Newton's method doubles the number of right bits with each step.
constexpr u64 inverse_of(u64 odd) {
  u64 inverse = odd;
  for (int step = 0; step < 5; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

// The key and index that word_at() turns into this word.
u64 origin_of(u64 word) {
  constexpr u64 unmixer = inverse_of(kernels::mixer);
  word *= unmixer;
  word ^= word >> 32;
  return word * unmixer;
}

MismatchKind kind_of(const kernels::Layout& layout, u64 index, u64 found) {
  constexpr int few_bits = 8;
  if (found == 0) return MismatchKind::zeros;
  if (found == ~u64{0}) return MismatchKind::ones;
  if (found == kernels::word_at(layout.poison_key, index)) return MismatchKind::untouched;
  if (std::popcount(found ^ kernels::expected_word(layout, index)) <= few_bits)
    return MismatchKind::flipped_bits;
  const u64 key = origin_of(found) & ~kernels::index_mask;
  if (key == layout.key || key == layout.poison_key) return MismatchKind::misplaced;
  const bool from_this_run = key >> kernels::run_shift == layout.key >> kernels::run_shift;
  return from_this_run ? MismatchKind::stale : MismatchKind::garbage;
}

}  // namespace

Mismatch describe_word(const kernels::Layout& layout, u64 index, u64 found, std::int64_t words) {
  return {.words = words,
          .first_offset =
              (static_cast<std::int64_t>(index) - static_cast<std::int64_t>(layout.begin)) * 8,
          .kind = kind_of(layout, index, found),
          .expected = fmt::format("{:#018x}", kernels::expected_word(layout, index)),
          .found = fmt::format("{:#018x}", found)};
}

std::optional<Mismatch> describe_buffer(const kernels::Layout& layout, std::span<const u64> found) {
  std::array<std::int64_t, enum_names(MismatchKind{}).size()> by_kind{};
  std::optional<Mismatch> mismatch;
  for (u64 i = 0; i < found.size(); ++i) {
    if (found[i] == kernels::expected_word(layout, i)) continue;
    if (!mismatch) mismatch = describe_word(layout, i, found[i], 0);
    ++mismatch->words;
    ++by_kind.at(static_cast<std::size_t>(kind_of(layout, i, found[i])));
  }
  if (mismatch)
    mismatch->kind = static_cast<MismatchKind>(std::ranges::max_element(by_kind) - by_kind.begin());
  return mismatch;
}

}  // namespace p2pdoctor::probe
