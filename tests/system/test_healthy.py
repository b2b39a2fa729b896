"""Healthy machines, however untidy, raise no alarm."""

import json

from system.harness import NINE_PROBES, SANITIZED, SOURCE, Case, Json, check


def with_little_memory(name: str) -> Json:
    """The same machine and the same code paths, with fewer bytes to move."""
    machine = json.loads((SOURCE / f"sim/machines/{name}.json").read_text())
    return {**machine, "gpu": {**machine.get("gpu", {}), "free_mib": 24 if machine.get("gpus", 2) <= 4 else 4}}


class Healthy(Case):
    def test_eight_gpus_give_56_pairs_through_nine_probes(self) -> None:
        done = check({"gpus": 8, "gpu": {"free_mib": 4}} if SANITIZED else 8)
        self.assert_no_alarm(done)
        self.assertEqual(list(done.verdicts.values()), ["verified"] * 56)
        for pair in done.report["pairs"]:
            self.assertEqual([(p["name"], p["result"]) for p in pair["probes"]], [(n, "pass") for n in NINE_PROBES])

    def test_the_described_machines_pass_unattended(self) -> None:
        for machine, verdict, count in [
            ("nvswitch-8", "verified", 56),
            ("epyc-4", "verified", 12),
            ("guest-4", "verified", 12),
            ("container-2-of-8", "verified", 2),
            ("geforce-2", "unavailable", 2),
            ("pcie-16", "verified", 240),
        ]:
            with self.subTest(machine=machine):
                consent = ["--force=risky"] if "container" in machine else []  # it cannot read ACS
                done = check(with_little_memory(machine) if SANITIZED or machine == "pcie-16" else machine, *consent)
                self.assert_no_alarm(done)
                self.assertEqual(list(done.verdicts.values()), [verdict] * count)
                skipped = {p["name"] for pair in done.report["pairs"] for p in pair["probes"] if p["result"] != "pass"}
                self.assertLessEqual(skipped, {"atomic"})

    def test_one_gpu(self) -> None:
        done = check(1)
        self.assert_no_alarm(done)
        self.assertEqual((done.report["gpus"][0]["verdict"], done.report["pairs"]), ("ok", []))

    def test_loopback_is_never_stored(self) -> None:
        done = check({"gpus": 1, "gpu": {"free_mib": 256}}, "--loopback", "3", env=self.state)
        self.assert_no_alarm(done)
        self.assertEqual((done.report["source"], list(done.verdicts.values())), ("loopback", ["verified"] * 6))
        self.assertEqual(list(self.state_folder.iterdir()), [])

    def test_little_free_memory_means_smaller_buffers(self) -> None:
        done = check({"gpu": {"free_mib": 2}})
        self.assert_no_alarm(done)
        self.assertLess(done.pair(0, 1)["probes"][0]["bytes"], 1 << 20)

    def test_no_free_memory_is_no_fault_and_no_pass(self) -> None:
        done = check({"gpu": {"free_mib": 0}})
        self.assertEqual((done.code, set(done.verdicts.values())), (3, {"untested"}))

    def test_exclusive_mode_skips_only_ipc(self) -> None:
        done = check({"gpu": {"exclusive": True}})
        self.assert_no_alarm(done)
        self.assertEqual([p["name"] for p in done.pair(0, 1)["probes"] if p["result"] == "skipped"], ["ipc"])

    def test_requirements_turn_a_shortfall_into_a_problem(self) -> None:
        self.assertEqual(check("geforce-2", "--require", "p2p").code, 1)
        self.assertEqual(check(2, "--require", "nvlink").code, 1)
        self.assertEqual(check(2, "--expect-gpus", "3").code, 1)
        self.assertEqual(check({"nvswitch": True}, "--require", "nvlink", "--expect-gpus", "2").code, 0)
