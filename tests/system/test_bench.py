"""Figures and their judgement, on the simulator's virtual clock."""

import subprocess
from typing import Sequence

from system.harness import DOCTOR, SANITIZED, Case, Done, Json, Machine, check, explain, on_terminal, run, simulator

WRITE = "device_to_device_memcpy_write_ce"
SMALL: Json = {"gpu": {"free_mib": 24}}  # buffers of about 1 MiB
HOPPER: Json = {"gpu": {**SMALL["gpu"], "capability": 90}}


def bench(machine: Machine, *flags: str, faults: Sequence[str] = ()) -> Done:
    return run([*simulator(machine, faults), DOCTOR, "bench", "--json", *flags])


def figures(done: Done, test: str) -> dict[tuple[int, int], Json]:
    return {(m["from"], m["to"]): m for m in done.report["measurements"] if m["test"] == test}


class Bench(Case):
    def test_every_case_runs_and_stays_within_its_link(self) -> None:
        names = run([DOCTOR, "bench", "--list"]).out.split()
        done = bench({**HOPPER, "gpus": 3}, "--all")
        self.assert_no_alarm(done)
        self.assertEqual(len([name for name in names if not name.startswith("p2p_")]), 45)
        self.assertEqual({m["test"] for m in done.report["measurements"] if m["value"]}, set(names))
        self.assertTrue(all(m["share"] is None or 0.7 < m["share"] < 1 for m in done.report["measurements"]))
        self.assertAlmostEqual(figures(done, WRITE)[0, 1]["value"], 31.5 * 0.82, delta=0.3)
        self.assertAlmostEqual(figures(done, "device_to_device_latency_sm")[0, 1]["value"], 1400, delta=5)

    def test_a_slow_pair_is_named_on_either_transport(self) -> None:
        for nvswitch in (False, True):
            done = bench({"gpus": 3, "nvswitch": nvswitch}, "--test", WRITE, faults=["slow:2-0"])
            self.assertEqual((done.code, {p: v for p, v in done.verdicts.items() if v != "verified"}), (1, {(2, 0): "slow"}))
            self.assertEqual(explain(done.out).report["findings"], done.report["findings"])

    def test_a_slow_pair_behind_redirecting_ports_blames_them(self) -> None:
        done = bench({"per_switch": 2, "switch_port_acs": 29}, "--force", faults=["slow:0-1", "slow:1-0"])
        self.assertEqual(done.causes[0], "acs-redirect")

    def test_a_narrow_link_is_degraded_and_a_narrow_card_is_not(self) -> None:
        done = bench({"each": {"1": {"width": 4}}})
        self.assertEqual((done.causes, done.report["findings"][0]["gpus"], done.verdicts[0, 1]), (["link-degraded"], [1], "verified"))
        self.assertEqual(bench({"gpu": {"native_width": 8}}).causes, [])

    def test_a_pair_that_corrupts_gets_null(self) -> None:
        done = bench(2, faults=["zeros:0-1:kernel-write"])
        self.assertEqual([figure["value"] is None for figure in figures(done, WRITE).values()], [True, False])

    def test_wrong_data_while_timing_voids_the_pairs_figures(self) -> None:
        # The check's buffers are smaller than the 2 MiB at which addresses wrap, and these are not.
        done = bench({**SMALL, "gpus": 3}, "--size", "2M", "--test", "device_to_device_memcpy_read_ce,all_to_one_write_ce", faults=["alias:2-0:copy-write"])
        self.assertEqual({p: v for p, v in done.verdicts.items() if v != "verified"}, {(2, 0): "corrupt"})
        self.assertIsNone(figures(done, "device_to_device_memcpy_read_ce")[2, 0]["value"])

    def test_an_older_gpu_skips_the_tma_cases_and_says_why(self) -> None:
        names = [name for name in run([DOCTOR, "bench", "--list"]).out.split() if name.endswith(("_tma", "_counted"))]
        done = bench(SMALL, "--test", ",".join([*names, "device_local_read_sm"]))
        self.assertEqual((done.code, done.report["findings"]), (3, []))
        self.assertEqual((len(names), set(done.verdicts.values())), (7, {"verified"}))
        for name in names:
            self.assertEqual({(m["value"], m["reason"].endswith("capability 9.0, and this GPU has 8.6")) for m in figures(done, name).values()}, {(None, True)})
        self.assertTrue(all(m["value"] for m in figures(done, "device_local_read_sm").values()))
        self.assertIn("was skipped: TMA needs", run([*simulator(SMALL), DOCTOR, "bench", "--test", "device_local_copy_tma"]).prose)

    def test_wrong_data_from_tma_gives_null(self) -> None:
        for access in ("read", "write"):
            name = f"device_to_device_memcpy_{access}_tma"
            done = bench(HOPPER, "--size", "3M", "--test", name, faults=[f"alias:0-1:kernel-{access}"])
            self.assertIsNone(figures(done, name)[0, 1]["value"])
            self.assertEqual([(p["name"], p["result"]) for p in done.report["pairs"][0]["probes"] if p["result"] == "corrupt"], [(name, "corrupt")])

    def test_the_new_cases_are_understood_in_a_paste(self) -> None:
        matrix = "           0         1\n 0       N/A   1500.00\n 1   1510.00       N/A\n"
        done = explain(
            "nvbandwidth Version: v0.11\nDevice 0: NVIDIA B200\nDevice 1: NVIDIA B200\n"
            f"Running device_to_device_latency_counted.\nUBLKCP device-to-device counted latency GPU(row->col) (ns)\n{matrix}\n"
            "Running device_local_read_sm.\nmemcpy SM local GPU(column) read-only bandwidth (GB/s)\n           0         1\n 0   7000.00   7010.00\n"
        )
        counted = figures(done, "device_to_device_latency_counted")[1, 0]
        self.assertEqual((counted["value"], counted["unit"]), (1510, "ns"))
        self.assertEqual([m["value"] for m in figures(done, "device_local_read_sm").values()], [7000, 7010])

    def test_twenty_healthy_runs_on_a_busy_machine(self) -> None:
        hog = subprocess.Popen(["sh", "-c", "while :; do :; done"])
        self.addCleanup(hog.wait)
        self.addCleanup(hog.kill)
        for _ in range(2 if SANITIZED else 20):
            self.assertEqual(bench(SMALL).causes, [])

    def test_the_text_ends_with_what_p2p_gains_and_a_terminal_gets_heat(self) -> None:
        self.assertRegex(run([*simulator(SMALL), DOCTOR, "bench"]).prose, r"P2P gives 1\.\d times .* instead of [\d.]+\.$")
        self.assertIn("gains nothing here", run([*simulator("geforce-2"), DOCTOR, "bench"]).prose)
        self.assertIn("\033[32m25.", on_terminal([*simulator(SMALL), DOCTOR, "bench", "--test", WRITE]).out)

    def test_sweep_minimum_and_bad_usage(self) -> None:
        swept = [m for m in bench(2, "--sweep", "--size", "1M", "--test", WRITE).report["measurements"]]
        self.assertEqual([m["bytes"] for m in swept], [4096, 16384, 65536, 262144, 1048576])
        self.assertLess(swept[0]["value"], swept[-1]["value"])
        self.assertEqual([bench(SMALL, "--min-bandwidth", least).code for least in ("20", "30")], [0, 1])
        self.assertEqual([bench(2, *flags).code for flags in (["--test", "nope"], *(["--size", size] for size in ("7X", "M", "0", "2G", "24b", "9" * 30)))], [2] * 7)
        for size in ("1", "01", "1mib", "1024K", "1048576b"):
            self.assertEqual(bench(2, "--test", WRITE, "--size", size).report["measurements"][0]["bytes"], 1 << 20)

    def test_check_gives_the_slowest_links_in_one_line(self) -> None:
        text = run([*simulator({"gpus": 3, "each": {"2": {"width": 8}}}), DOCTOR]).prose
        self.assertRegex(text, r"Slowest pair 0->2 at 12\.9 GB/s \(82% of its link\); slowest host link GPU 2 at 12\.9")

    def test_slow_stands_until_the_pair_is_fast_again(self) -> None:
        run([*simulator(2, ["slow:0-1"]), DOCTOR, "bench", "--test", WRITE], self.state)
        self.assertEqual(check(2, faults=["slow:0-1"], env=self.state).verdicts[0, 1], "slow")
        self.assertEqual(check(2, env=self.state).verdicts[0, 1], "verified")
