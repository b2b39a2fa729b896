#include "supervise/worker/mismatch.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace p2pdoctor {
namespace {

using kernels::make_key;
using kernels::u64;
using kernels::word_at;

RC_GTEST_PROP(Pattern, WordsAreNeverZeroAndNeverShared, (std::uint16_t run, std::uint16_t index)) {
  const u64 word = word_at(make_key(run, 1, 2, 3, 4), index);
  RC_ASSERT(word != 0U);
  for (const u64 other : {make_key(run + 1U, 1, 2, 3, 4), make_key(run, 2, 1, 3, 4),
                          make_key(run, 1, 2, 4, 4), make_key(run, 1, 2, 3, 5)}) {
    RC_ASSERT(word != word_at(other, index));
  }
}

class MismatchTest : public testing::Test {
 protected:
  std::optional<Mismatch> with_word(u64 index, u64 word) const {
    std::vector<u64> words;
    for (u64 i = 0; i < layout.words; ++i)
      words.push_back(i == index ? word : kernels::expected_word(layout, i));
    return probe::describe_buffer(layout, words);
  }

  kernels::Layout layout{32, 8, 24, make_key(9, 0, 1, 2, 1),
                         make_key(9, 0, 1, 2, kernels::poison_round)};
};

TEST_F(MismatchTest, EachKindIsToldApart) {
  EXPECT_FALSE(with_word(10, word_at(layout.key, 10)));
  EXPECT_EQ(with_word(10, 0)->kind, MismatchKind::zeros);
  EXPECT_EQ(with_word(10, ~u64{0})->kind, MismatchKind::ones);
  EXPECT_EQ(with_word(10, word_at(layout.poison_key, 10))->kind, MismatchKind::untouched);
  EXPECT_EQ(with_word(10, word_at(make_key(9, 0, 1, 2, 0), 10))->kind, MismatchKind::stale);
  EXPECT_EQ(with_word(10, word_at(layout.key, 11))->kind, MismatchKind::misplaced);
  EXPECT_EQ(with_word(10, word_at(layout.key, 10) ^ 0x500)->kind, MismatchKind::flipped_bits);
  EXPECT_EQ(with_word(10, 0x0123456789abcdef)->kind, MismatchKind::garbage);
}

TEST_F(MismatchTest, AnOverrunIntoTheGuardBandIsCaught) {
  EXPECT_EQ(with_word(7, word_at(layout.key, 7))->first_offset, -8);
  EXPECT_EQ(with_word(24, word_at(layout.key, 24))->first_offset, 128);
}

}  // namespace
}  // namespace p2pdoctor
