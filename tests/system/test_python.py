"""The Python package, on the simulator."""

import json
import os
import sys
from typing import Any

from system.harness import BUILD, DOCTOR, SOURCE, Case, Machine, run, simulator

SMALL = {"free_mib": 4}
FOUR = {"gpus": 4, "gpu": SMALL, "cuda_order": [3, 1, 2, 0]}
FOUND = {"PYTHONPATH": str(SOURCE / "python"), "PATH": f"{BUILD}:{os.environ['PATH']}"}
PRELUDE = """
import json, os, p2pdoctor as p
def raised(call):
    try:
        call()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
def may(a, b, **variables):
    os.environ.update(variables)
    answer = p.can_use_p2p(a, b)
    for name in variables:
        del os.environ[name]
    return answer
"""


class Package(Case):
    def value_of(self, code: str, machine: Machine = 2, *faults: str, **env: str) -> Any:
        """Runs the lines, and gives the value of the last."""
        *steps, last = code.strip().split("\n")
        program = "\n".join([PRELUDE, *map(str.strip, steps), f"print(json.dumps({last}))"])
        command = [*simulator(machine, faults), sys.executable, "-B", "-c", program]
        done = run(command, {**FOUND, **self.state, **env})
        self.assertEqual((done.code, done.err), (0, ""))
        return json.loads(done.out)

    def test_a_broken_machine_is_a_result(self) -> None:
        code = """
            r = p.check(force=["risky"], gpus=[0, 1], require=["p2p"])
            seen = [r.verdict, bool(r), r.pair(0, 1).verdict, r.findings[0].cause]
            seen + [r.json["schema"], p.status().verdict]
        """
        expected = ["problem", False, "corrupt", "driver-false-claim", 1, "problem"]
        self.assertEqual(self.value_of(code, "thread-003"), expected)

    def test_a_hang_leaves_the_caller_running(self) -> None:
        code = "p.check(timeout=2).pair(0, 1).verdict"
        self.assertEqual(self.value_of(code, {"gpu": SMALL}, "hang:0-1"), "hang")

    def test_a_program_that_dies_or_never_answers_gives_unknown(self) -> None:
        for body, reason in [("kill -9 $$", "status -9"), ("exec sleep 60", "no answer in 0.2 s")]:
            (self.folder / "p2pdoctor").write_text(f"#!/bin/sh\n{body}\n")
            (self.folder / "p2pdoctor").chmod(0o755)
            code = "str(p._report.report_from(['status'], 0.2))"
            said = self.value_of(code, PATH=f"{self.folder}:{os.environ['PATH']}")
            self.assertRegex(said, f"verdict is unknown: .*{reason}")

    def test_bad_usage_raises(self) -> None:
        calls = [
            "p.check(gpus=[7])",
            "p.check(force=[])",
            "p.check(symptom='smoke')",
            "p.status(max_age='soon')",
            "p.explain('--help')",
            "p.explain()",
            "p.can_use_p2p(0, 0)",
            "p.can_use_p2p(-1, 0)",
        ]
        errors = self.value_of("[" + ",".join(f"raised(lambda: {call})" for call in calls) + "]")
        self.assertEqual([error.split(":")[0] for error in errors], ["UsageError"] * len(calls))
        self.assertIn("there is no GPU 7", errors[0])

    def test_explain_takes_files_and_text(self) -> None:
        code = f"""
            paste = {str(SOURCE / "tests/pastes/switch-redirects.txt")!r}
            [r.findings[0].cause for r in (p.explain(paste), p.explain(text=open(paste).read()))]
        """
        self.assertEqual(self.value_of(code), ["acs-redirect"] * 2)

    def test_a_notebook_gets_the_page_and_users_text_stays_text(self) -> None:
        machine = {"gpu": {**SMALL, "name": '"><script>'}}
        frame, text = self.value_of("r = p.check()\n[r._repr_html_(), str(r)]", machine)
        self.assertRegex(frame, '^<iframe sandbox [^<>]*srcdoc="[^"<>]*&lt;svg[^"<>]*"></iframe>$')
        self.assertIn("2 of 2 pairs", text)

    def test_the_callers_own_context_does_not_make_a_gpu_busy(self) -> None:
        machine = {"gpu": {**SMALL, "busy": True}}
        (theirs,) = self.value_of("p.check().json['gpus'][0]['process_ids']", machine)
        code = f"[p.check().verdict, setattr(os, 'getpid', lambda: {theirs}), p.check().verdict]"
        self.assertEqual(self.value_of(code, machine), ["unknown", None, "ok"])

    def test_ordinals_are_those_of_this_process(self) -> None:
        # CUDA's 0 and 1 are the GPUs 3 and 1, and only one of their directions is broken.
        code = """
            before = may(0, 2)
            uuids = [gpu["uuid"] for gpu in p.check().json["gpus"]]
            under = lambda visible, **more: may(0, 1, CUDA_VISIBLE_DEVICES=visible, **more)
            pci = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
            good = [may(0, 2), may(0, 1, **pci), under("3,1"), under("0,1", **pci)]
            good += [under(uuids[0] + ",1")]
            bad = [before, may(0, 1), may(1, 0), may(0, 4), under("1,0"), under("3,1", **pci)]
            bad += map(under, [uuids[3] + ",1", "", "2", "2,2", "9,2", "2,x,3", "GPU-5,2", "MIG,2"])
            [good, bad]
        """
        good, bad = self.value_of(code, FOUR, "zeros:3-1")
        self.assertEqual((good, bad), ([True] * 5, [False] * 14))

    def test_an_order_that_no_check_saw_is_not_guessed(self) -> None:
        code = """
            os.environ["CUDA_VISIBLE_DEVICES"] = "1,2"
            p.check()
            [may(0, 1), may(0, 1, CUDA_VISIBLE_DEVICES="2,3"), may(0, 1)]
        """
        self.assertEqual(self.value_of(code, FOUR), [True, False, False])

    def test_gpus_that_a_cgroup_hides_shift_the_numbers(self) -> None:
        three = {"gpus": 3, "gpu": SMALL}
        confined = {**three, "files": ["dev/nvidia1", "dev/nvidia2"]}
        self.assertEqual(self.value_of("[bool(p.check()), may(0, 1)]", confined), [True, True])
        self.assertEqual(self.value_of("p.check() or may(0, 1)", three, "zeros:1-2"), True)
        self.assertEqual(self.value_of("may(0, 1)", confined), False)

    def test_the_module_is_the_program(self) -> None:
        done = run([sys.executable, "-B", "-m", "p2pdoctor", "--version"], FOUND)
        self.assertEqual(done.out, run([DOCTOR, "--version"]).out)
        self.assertEqual(run([sys.executable, "-B", "-m", "p2pdoctor", "no"], FOUND).code, 2)
