#!/usr/bin/env python3
"""Times can_use_p2p() on 8 simulated GPUs. Usage: python_time.py BUILD_FOLDER"""

import os
import subprocess
import sys
from pathlib import Path

TIMED = """
import os, statistics, timeit, p2pdoctor
assert p2pdoctor.check()
os.environ["CUDA_VISIBLE_DEVICES"] = "5,2"
assert p2pdoctor.can_use_p2p(0, 1)
times = timeit.repeat(lambda: p2pdoctor.can_use_p2p(0, 1), number=1, repeat=101)
print(f"median {statistics.median(times) * 1e3:.1f} ms, slowest {max(times) * 1e3:.1f} ms")
"""


def main() -> None:
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    build = Path(sys.argv[1]).resolve()
    found = {
        "PYTHONPATH": str(Path(__file__).resolve().parents[1] / "python"),
        "PATH": f"{build}:{os.environ['PATH']}",
    }
    command = [str(build / "p2pdoctor-sim"), "--gpus", "8", "--", sys.executable, "-B", "-c", TIMED]
    subprocess.run(command, check=True, env={**os.environ, **found})


if __name__ == "__main__":
    main()
