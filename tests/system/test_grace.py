"""A Grace machine has one PCIe lane to each GPU and a translating SMMU, and is healthy."""

import json

from system.harness import DOCTOR, SOURCE, Case, Done, Json, check, explain, run, simulator


def grace(**gpu: object) -> Json:
    machine = json.loads((SOURCE / "sim/machines/grace-hopper-2.json").read_text())
    return {**machine, "gpu": {**machine["gpu"], "free_mib": 24, **gpu}}


class Grace(Case):
    def on_grace(self, *words: str) -> Done:
        return run([*simulator(grace()), DOCTOR, *words, "--json"], self.state)

    def assert_nothing_found(self, done: Done) -> None:
        self.assert_no_alarm(done)
        self.assertEqual(done.causes, [])

    def test_check_proves_every_path_unattended(self) -> None:
        done = self.on_grace("check")
        self.assert_nothing_found(done)
        self.assertEqual(
            [gpu["bus_id"] for gpu in done.report["gpus"]], ["0009:01:00.0", "0019:01:00.0"]
        )
        self.assertEqual(list(done.verdicts.values()), ["verified"] * 2)
        self.assertEqual([path["verdict"] for path in done.report["nic_paths"]], ["verified"] * 2)
        self.assertEqual(self.on_grace("status").code, 0)

    def test_bench_does_not_hold_c2c_to_the_pcie_link(self) -> None:
        done = self.on_grace("bench")
        self.assert_nothing_found(done)
        host = [m for m in done.report["measurements"] if m["test"] == "host_to_device_memcpy_ce"]
        self.assertEqual([(m["value"] > 200, m.get("limit")) for m in host], [(True, None)] * 2)

    def test_stress(self) -> None:
        done = self.on_grace("stress", "--for", "0.1")
        self.assert_nothing_found(done)
        self.assertEqual(list(done.verdicts.values()), ["verified"] * 2)

    def test_a_saved_report_is_read_alike(self) -> None:
        self.assert_nothing_found(explain(self.on_grace("check").out))

    def test_small_buffers_reach_a_nic_in_whole_pages(self) -> None:
        done = check(grace(free_mib=6))
        self.assert_nothing_found(done)
        results = {p["name"]: p["result"] for p in done.report["nic_paths"][0]["probes"]}
        self.assertEqual((results["dma-buf-write"], results["dma-buf-read"]), ("pass", "pass"))

    def test_a_broken_pair_is_hidden_and_not_blamed_on_the_smmu(self) -> None:
        machine = simulator(grace(), ["zeros:0-1", "zeros:nic0-0"])
        done = run([*machine, DOCTOR, "check", "--json"], self.state)
        self.assertEqual((done.verdicts[0, 1], done.causes[0]), ("corrupt", "nvlink-down"))
        self.assertNotIn("iommu-translation", done.causes)
        hidden = run([*machine, DOCTOR, "run", "--", "printenv", "P2PDOCTOR_HIDE"], self.state)
        self.assertEqual(hidden.out, "0009:01:00.0-0019:01:00.0\n")

    def test_a_pcie_card_beside_a_grace_cpu_is_still_judged(self) -> None:
        done = check(grace(name="NVIDIA H100 PCIe"))
        self.assertLessEqual({"link-degraded", "iommu-translation"}, set(done.causes))
