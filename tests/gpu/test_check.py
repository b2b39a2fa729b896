"""The check on a real driver."""

import functools
import re
from pathlib import Path

from system.harness import DOCTOR, NINE_PROBES, Case, Json, Word, run
from system.shim import ShimTests

COPIES = ["copy-read", "copy-write", "kernel-read", "kernel-write"]


@functools.lru_cache(maxsize=None)
def real_pairs() -> list[Json]:
    return [pair for pair in run([DOCTOR, "--passive", "--json"]).report["pairs"] if pair["claimed"]]


def pair_flags() -> list[str]:
    """Two GPUs that claim P2P, or else two contexts on one."""
    for pair in real_pairs():
        return ["--gpus", f"{pair['from']},{pair['to']}"]
    return ["--loopback", "2"]


class RealCheck(Case):
    def assert_proven(self, pair: Json) -> None:
        self.assertEqual(pair["verdict"], "verified", pair)
        probes = {probe["name"]: probe for probe in pair["probes"]}
        self.assertEqual(list(probes), NINE_PROBES)
        for name in COPIES:
            self.assertGreaterEqual(probes[name]["bytes"], 64 << 20)

    def test_this_machine_is_healthy(self) -> None:
        done = run([DOCTOR, "--json"], self.state)
        self.assert_no_alarm(done)
        self.assertEqual({gpu["verdict"] for gpu in done.report["gpus"] if gpu["in_scope"]}, {"ok"})
        for pair in done.report["pairs"]:
            if pair["claimed"]:
                self.assert_proven(pair)

    def test_status_and_fleet_read_what_the_check_found(self) -> None:
        self.assertEqual(run([DOCTOR, "status"], self.state).code, 3)
        reports = [run([DOCTOR, command, "--json"], self.state).out for command in ("check", "status")]
        done = run([DOCTOR, "status", "--format", "line"], {**self.state, "LD_DEBUG": "files"})
        self.assertEqual((done.code, done.out[:3], "libcuda" in done.err), (0, "ok:", False))
        self.assertEqual(run([DOCTOR, "fleet", "-"], stdin="".join(reports).encode()).code, 0)

    def test_loopback_passes_all_nine_probes(self) -> None:
        for count in (2, 8):
            done = run([DOCTOR, "check", "--json", "--loopback", str(count)], self.state)
            self.assert_no_alarm(done)
            self.assertEqual(len(done.report["pairs"]), count * (count - 1))
            for pair in done.report["pairs"]:
                self.assert_proven(pair)
                self.assertEqual([p for p in pair["probes"] if p["result"] != "pass"], [])


class RealShim(ShimTests, Case):
    def check_through_shim(self, fault: str) -> Json:
        trace = run([DOCTOR, "--version"], {"LD_PRELOAD": "libcuda.so.1", "LD_TRACE_LOADED_OBJECTS": "1"})
        driver = Path(re.findall(r"libcuda.so.1 => (\S+)", trace.out)[0])
        folder = self.shim_folder(self.folder, driver)
        command: list[Word] = ["sh", "-c", self.with_shim(folder), "-", DOCTOR, "--json", "--timeout", "3", *pair_flags()]
        return run(command, {**self.state, "SHIM_FAULT": fault}).report
