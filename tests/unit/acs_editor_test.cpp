#include "remedy/acs_editor.hpp"

#include "base/file.hpp"
#include "scratch.hpp"

namespace p2pdoctor {
namespace {

class AcsEditorTest : public WithFolder {
 protected:
  AcsEditorTest() {
    std::string config(4096, '\0');
    config[0x100] = 0x0d;
    config[0x106] = 0x1d;
    for (const BusId& bridge : bridges) write_file_atomically(folder / bridge.text(), config);
  }
  [[nodiscard]] remedy::AcsEditor editor(const char* boot_id) const {
    return {[this](const BusId& id) { return folder / id.text(); }, folder / "undo.json", boot_id};
  }
  [[nodiscard]] int first_control() const {
    return editor("").prepare({bridges[0]}).front().before;
  }

  std::vector<BusId> bridges{{0, 3, 8, 0}, {0, 3, 9, 0}};
};

TEST_F(AcsEditorTest, AWriteThatDoesNotStickRollsTheOthersBack) {
  const auto writes = editor("one").prepare(bridges);
  std::filesystem::remove(folder / bridges[1].text());
  std::filesystem::create_symlink("/dev/zero", folder / bridges[1].text());
  EXPECT_THROW(editor("one").apply(writes), remedy::ChangeFailed);
  EXPECT_EQ(first_control(), 0x1d);
}

TEST_F(AcsEditorTest, ARecordOfVersionOneCountsOnlyInItsOwnBoot) {
  write_file_atomically(
      folder / "undo.json",
      R"({"schema": 1, "boot_id": "one", "writes": [{"bridge": "0000:03:08.0", "offset": 262, "before": 13, "after": 1}]})");
  EXPECT_TRUE(editor("two").recorded().empty());
  editor("one").undo();
  EXPECT_EQ(first_control(), 13);
}

}  // namespace
}  // namespace p2pdoctor
