"""The check that keeps each folder of src to the layers below it."""

from system.harness import SOURCE, Case, Done, run

CHECK_LAYERS = SOURCE / "scripts/check-layers"


class Layers(Case):
    def check(self, files: dict[str, str]) -> Done:
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        return run([CHECK_LAYERS, self.folder])

    def test_the_tree_passes(self) -> None:
        done = run([CHECK_LAYERS])
        self.assertEqual((done.code, done.err), (0, ""))

    def test_lower_layers_and_libraries_may_be_included(self) -> None:
        names = ('"model/gpu.hpp"', '"pci/tree.hpp"', '"generated.hpp"', "<fmt/format.h>")
        done = self.check({"pci/tree.cpp": "".join(f"#include {name}\n" for name in names)})
        self.assertEqual((done.code, done.err), (0, ""))

    def test_a_higher_layer_fails_however_it_is_spelt(self) -> None:
        for name in ('"cli/output.hpp"', "<cli/output.hpp>", '"../../cli/output.hpp"'):
            done = self.check({"cli/output.hpp": "", "engine/run/a.cpp": f"\n#include {name}\n"})
            self.assertEqual(done.code, 1, name)
            self.assertIn(f"a.cpp:2: engine may not include {name[1:-1]}", done.err)

    def test_a_layer_alongside_fails(self) -> None:
        done = self.check({"render/text.hpp": '#include "diagnose/cause.hpp"\n'})
        self.assertEqual(done.code, 1)
        self.assertIn("render may not include diagnose/cause.hpp", done.err)

    def test_a_reader_of_the_summary_may_not_judge(self) -> None:
        lines = (
            '#include "model/record.hpp"',
            "if (machine.has_faults())",
            "pair.verdict = x;",
            "report.summary.state = State::ok;",
        )
        for folder in ("render", "remedy", "fleet", "cli"):
            done = self.check({f"{folder}/a.cpp": "\n".join(lines)})
            self.assertEqual(done.err.count(f"{folder} may only read the summary"), len(lines))

    def test_an_unknown_folder_fails_and_so_does_its_user(self) -> None:
        done = self.check({"misc/a.hpp": "", "cli/main.cpp": '#include "misc/a.hpp"\n'})
        self.assertEqual(done.code, 1)
        self.assertIn("misc is not a layer", done.err)
        self.assertIn("cli may not include misc/a.hpp", done.err)

    def test_a_folder_without_code_is_no_pass(self) -> None:
        self.assertEqual(self.check({}).code, 1)
