"""All links at once, on the simulator."""

import json
import shutil
import signal
import subprocess
from collections.abc import Sequence

from system.harness import (
    DOCTOR,
    SANITIZED,
    SOURCE,
    Case,
    Done,
    Json,
    environment,
    explain,
    run,
    simulator,
    wait_until,
)

LITTLE: Json = {"free_mib": 5}
PCIE: Json = {"gpus": 4, "per_switch": 2, "gpu": LITTLE}
NVLINK: Json = {"gpus": 3, "nvswitch": True, "gpu": LITTLE}


def described(name: str) -> Json:
    machine = json.loads((SOURCE / f"sim/machines/{name}.json").read_text())
    return {**machine, "gpu": {**machine.get("gpu", {}), **LITTLE}}


def not_verified(done: Done) -> dict[tuple[int, int], str]:
    return {pair: verdict for pair, verdict in done.verdicts.items() if verdict != "verified"}


class Stress(Case):
    def on(self, machine: Json, *words: str, faults: Sequence[str] = ()) -> Done:
        return run([*simulator(machine, faults), DOCTOR, *words], self.state)

    def stress(self, machine: Json, *flags: str, faults: Sequence[str] = ()) -> Done:
        return self.on(machine, "stress", "--for", "0.1", "--json", *flags, faults=faults)

    def start_afresh(self) -> None:
        shutil.rmtree(self.state_folder, ignore_errors=True)


class Healthy(Stress):
    def test_no_healthy_machine_raises_an_alarm(self) -> None:
        names = ["epyc-4", "guest-4", "container-2-of-8", "geforce-2", "nvswitch-8"]
        machines = [described(name) for name in names[: 2 if SANITIZED else None]]
        crowded = {"gpus": 4 if SANITIZED else 8, "per_switch": 4, "sockets": 2, "gpu": LITTLE}
        for machine in [*machines, crowded, {"gpus": 1, "gpu": LITTLE}]:
            self.start_afresh()
            done = self.stress(machine, "--force=risky")
            self.assert_no_alarm(done)
            self.assertTrue(done.report["stress"]["complete"])

    def test_every_pair_is_driven_in_every_way_and_shares_its_uplink(self) -> None:
        done = self.stress(PCIE)
        figures = {(m["test"], m["from"], m["to"]): m for m in done.report["measurements"]}
        for mode in ("write_ce", "read_ce", "write_sm", "read_sm"):
            for source, target in done.verdicts:
                figure = figures[f"stress_{mode}", source, target]
                share = figure["alone"] / figure["sharers"]
                self.assertAlmostEqual(figure["value"] / share, 1, delta=0.1)
        near, far = (figures["stress_write_ce", 0, target]["sharers"] for target in (1, 2))
        self.assertEqual((near, far), (2, 4))
        self.assertEqual(
            done.report["stress"]["bytes"],
            sum(m["bytes"] for (test, _, _), m in figures.items() if test.startswith("stress")),
        )
        judged = {rate["counter"] for rate in done.report["error_rates"]}
        self.assertEqual(judged, {"pcie-replays", "aer-corrected", "aer-uncorrectable"})
        self.assertEqual(explain(done.out).report["stress"], done.report["stress"])
        page = run([DOCTOR, "explain", "--format", "html", "-"], stdin=done.out.encode()).out
        self.assertEqual(page.count("<polyline points"), 12 + 4 * 4)
        self.assertEqual(self.on(PCIE, "status").code, 0)

    def test_a_throttled_gpu_is_named_with_its_clock(self) -> None:
        (finding,) = self.stress({**NVLINK, "each": {"1": {"throttled": True}}}).report["findings"]
        self.assertEqual((finding["cause"], finding["gpus"]), ("gpu-throttled", [1]))
        self.assertIn("975 of 1950 MHz under load", [line["text"] for line in finding["evidence"]])

    def test_a_bad_duration_is_refused(self) -> None:
        for duration in ("0", "-1", "soon", "32d"):
            self.assertEqual(run([DOCTOR, "stress", "--for", duration]).code, 2)


class Faults(Stress):
    def test_each_is_pinned_on_its_pair_and_stands_until_stress_passes(self) -> None:
        cases: list[tuple[Json, str, dict[tuple[int, int], str], str]] = [
            (PCIE, "crowded", {(2, 0): "corrupt"}, "pcie-errors"),
            (PCIE, "collapse", {(2, 0): "slow"}, "contention-collapse"),
            (PCIE, "replays", {}, "pcie-errors"),
            (NVLINK, "collapse", {(2, 0): "slow"}, "contention-collapse"),
            (NVLINK, "replays", {}, "nvlink-down"),
        ]
        for machine, kind, verdicts, cause in cases:
            with self.subTest(kind=kind, cause=cause):
                self.start_afresh()
                faults = [f"{kind}:2-0"]
                self.assertEqual(self.on(machine, "check", faults=faults).code, 0)
                done = self.stress(machine, faults=faults)
                lead = done.report["findings"][0]
                self.assertEqual((done.code, not_verified(done)), (1, verdicts))
                self.assertEqual(
                    (lead["cause"], lead["severity"], lead["pairs"]),
                    (cause, "error", [{"from": 2, "to": 0}]),
                )
                self.assertEqual(
                    [self.on(machine, word).code for word in ("check", "status")], [1, 1]
                )
                self.assertEqual(
                    [self.stress(machine).code, self.on(machine, "status").code], [0, 0]
                )

    def test_a_hang_under_load_is_traced_and_a_crash_is_the_groups(self) -> None:
        hung = self.stress(PCIE, "--timeout", "2", faults=["hang:1-3:load"])
        self.assertEqual((hung.code, not_verified(hung)), (1, {(1, 3): "hang"}))
        self.start_afresh()
        crashed = self.stress(NVLINK, faults=["crash:1-2:load"])
        self.assertEqual([group["verdict"] for group in crashed.report["groups"]], ["error"])
        self.assertEqual(self.stress(NVLINK).code, 0)

    def test_a_freeze_under_load_is_not_repeated_unless_forced(self) -> None:
        self.stress(NVLINK, faults=["freeze:0-1:load"])
        after = self.stress(NVLINK, faults=["freeze:0-1:load"])
        self.assertEqual((after.code, after.report["stress"]["bytes"]), (1, 0))
        self.assertEqual(self.stress(NVLINK, "--force=marked").code, 0)

    def test_errors_on_a_bridge_are_seen(self) -> None:
        counters = "$P2PDOCTOR_ROOT/sys/bus/pci/devices/0000:03:09.0/aer_dev_nonfatal"
        loaded = f"until grep -qs ' stress ' {self.state_folder}/journal; do sleep 0.05; done"
        climb = (
            f"i=0; while i=$((i + 1)); do echo TOTAL_ERR_NONFATAL $i >{counters}; sleep 0.1; done"
        )
        script = f"({loaded}; {climb}) >/dev/null 2>&1 & {DOCTOR} stress --for 1 --json; kill $!"
        lead = run([*simulator(PCIE), "sh", "-c", script], self.state).report["findings"][0]
        self.assertEqual(
            (lead["cause"], lead["severity"], lead["gpus"], lead["devices"]),
            ("pcie-errors", "error", [1], ["0000:03:09.0"]),
        )

    def test_ctrl_c_gives_the_report_so_far_which_is_no_pass(self) -> None:
        command = [*simulator(NVLINK), DOCTOR, "stress", "--for", "1h", "--json"]
        env = environment(self.state)
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, text=True) as running:
            journal = self.state_folder / "journal"
            wait_until(lambda: journal.exists() and " stress " in journal.read_text())
            running.send_signal(signal.SIGINT)
            done = Done(0, running.communicate()[0], "")
        self.assertEqual((running.returncode, done.report["stress"]["complete"]), (3, False))
        self.assertEqual(self.on(NVLINK, "status").code, 0)
