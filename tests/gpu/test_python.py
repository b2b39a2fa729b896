"""The Python package beside PyTorch. An installed wheel is used if there is one."""

import importlib.util
import os
import sys
import unittest

from system.harness import BUILD, SOURCE, Case, run

PROGRAM = """
import torch, p2pdoctor
held = torch.arange(1 << 20, device="cuda")
torch.cuda.synchronize()
report = p2pdoctor.check()
print(report.verdict, report.json["gpus"][0]["reason"], int(held.sum()))
"""


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class BesidePyTorch(Case):
    def test_a_check_passes_and_leaves_the_callers_memory_alone(self) -> None:
        from_source = {
            "PYTHONPATH": str(SOURCE / "python"),
            "PATH": f"{BUILD}:{os.environ['PATH']}",
        }
        env = {} if importlib.util.find_spec("p2pdoctor") else from_source
        done = run([sys.executable, "-B", "-c", PROGRAM], {**self.state, **env})
        self.assertEqual(done.out.split(), ["ok", "None", str(sum(range(1 << 20)))], done.err)
