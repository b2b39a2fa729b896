#!/usr/bin/env python3
"""Time and memory of fleet on up to 10,000 reports of 8 GPUs.

Usage: fleet_time.py BUILD_FOLDER [OTHER_BINARY]. The two take turns on the same reports, which the
build writes. It needs 1.5 GB of scratch space.
"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SERVER: dict[str, Any] = {"gpus": 8, "sockets": 2, "per_switch": 2, "iommu": "identity"}
# By node number: what is changed, and the difference that fleet must find.
PLANTED: dict[int, tuple[dict[str, Any], str]] = {
    17: ({"driver": "560.35.03"}, "driver"),
    404: ({"each": {"5": {"width": 8}}}, "link-width"),
    977: ({"faults": ["slow:2-3"]}, "bandwidth"),
}


def simulate(build: Path, state: Path, changes: dict[str, Any], *command: Any) -> str:
    words = [build / "p2pdoctor-sim", "--machine", json.dumps({**SERVER, **changes}), "--", *command]
    return subprocess.run(words, env={**os.environ, "P2PDOCTOR_STATE_DIR": str(state)}, capture_output=True, text=True).stdout


def write_reports(build: Path, scratch: Path, count: int) -> None:
    def checked(number: int, changes: dict[str, Any]) -> str:
        return simulate(build, scratch / f"state{number}", changes, build / "p2pdoctor", "--json")

    usual = checked(0, {})
    odd = {number: checked(number, changes) for number, (changes, _) in PLANTED.items()}
    noise = random.Random(1)
    for number in range(count):
        text = odd.get(number, usual).replace('"simulated"', f'"node{number:05}"')
        text = re.sub(r'(?<="value": )[0-9.]+', lambda figure: str(float(figure[0]) * noise.gauss(1, 0.03)), text)
        folder = scratch / "reports" / str(number // 1250)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.json").write_text(text)


def run_once(command: str, nodes: int) -> tuple[float, float, float]:
    """Seconds, seconds of CPU and megabytes. It must find the planted nodes, and no other."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        usage = os.wait4(subprocess.Popen(command, shell=True, stdout=output).pid, 0)[2]
        seconds = time.perf_counter() - start
        output.seek(0)
        found = subprocess.check_output([sys.executable, "-c", SUMMARISE], stdin=output, text=True)
    count, odd = json.loads(found)
    assert count == nodes and sorted({host for host, _ in odd}) == [f"node{number:05}" for number in PLANTED], found
    assert all([f"node{number:05}", what] in odd for number, (_, what) in PLANTED.items()), found
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(label: str, commands: list[str], nodes: int) -> None:
    rounds = [[run_once(command, nodes) for command in commands] for _ in range(3)]
    medians = []
    for name, runs in zip(("this build", "the other"), zip(*rounds)):
        seconds, cpu, memory = zip(*runs)
        medians.append((statistics.median(seconds), statistics.median(cpu)))
        print(f"{nodes:6} {label}, {name}: {medians[-1][0]:.2f} s, {medians[-1][1]:.2f} s of CPU, {max(memory):.0f} MB", flush=True)
    for seconds_of_other, cpu_of_other in medians[1:]:
        print(f"{'':6} {seconds_of_other / medians[0][0]:.1f} times as fast, {cpu_of_other / medians[0][1]:.1f} by CPU; load {os.getloadavg()[0]:.1f}")


# In a process of its own, since a child's peak memory starts from its parent's.
SUMMARISE = """import json, sys
fleet = json.load(sys.stdin)
print(json.dumps([len(fleet["nodes"]), [[host, odd["what"]] for odd in fleet["differences"] for host in odd["hosts"]]]))"""


def main() -> None:
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    build = Path(sys.argv[1]).resolve()
    doctors = [build / "p2pdoctor", *(Path(other).resolve() for other in sys.argv[2:])]
    with tempfile.TemporaryDirectory() as folder:
        write_reports(build, Path(folder), 10000)
        for count, pattern in ((1250, "0"), (10000, "*")):
            measure("files", [f"{doctor} fleet --json {folder}/reports/{pattern}" for doctor in doctors], count)
        measure("in a stream", [f"find {folder}/reports -type f -exec cat {{}} + | {doctor} fleet --json -" for doctor in doctors], 10000)


if __name__ == "__main__":
    main()
