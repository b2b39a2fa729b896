#include "supervise/journal.hpp"

#include "scratch.hpp"

namespace p2pdoctor {
namespace {

class JournalTest : public WithFolder {
 protected:
  probe::Journal in_boot(const char* boot_id) { return {folder / "journal", boot_id, ++run, true}; }

  int run = 0;
  probe::PairKey pair{"GPU-a", "GPU-b"};
  probe::PairKey other{"GPU-b", "GPU-a"};
};

TEST_F(JournalTest, AnOpenIntentFromAnotherBootIsAFreezeUntilRetested) {
  in_boot("one").intend(pair, {"signal"});
  EXPECT_EQ(in_boot("two").freezes().at(pair).test, "signal");
  EXPECT_EQ(in_boot("three").freezes().size(), 1U);
  in_boot("three").finish(pair, true);
  EXPECT_TRUE(in_boot("three").freezes().empty());
}

TEST_F(JournalTest, AnOpenIntentFromThisBootIsForgotten) {
  in_boot("one").intend(pair, {"signal"});
  EXPECT_TRUE(in_boot("one").freezes().empty());
  EXPECT_TRUE(in_boot("two").freezes().empty());
}

TEST_F(JournalTest, OnlyPassesFromTheBootThatFrozeCount) {
  in_boot("one").finish(other, true);
  in_boot("two").intend(pair, {"ipc"});
  EXPECT_FALSE(in_boot("three").passed(other));
}

TEST_F(JournalTest, VersionOneIsReadAndATornLineIsNot) {
  write_file_atomically(folder / "journal",
                        "p2pdoctor-journal 1\npassed GPU-b GPU-a one\nintent GPU-a GPU-b vmm one "
                        "7\nclosed 6\nintent GPU-b GPU-a ipc one 7");
  const probe::Journal journal = in_boot("two");
  EXPECT_EQ(journal.freezes().at(pair).test, "vmm");
  EXPECT_TRUE(journal.passed(other));
}

}  // namespace
}  // namespace p2pdoctor
