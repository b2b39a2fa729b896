"""What is probed only with consent."""

from system.harness import DOCTOR, Case, Json, check, on_terminal, run, simulator

RISKY: dict[str, Json] = {
    "iommu-translation": {"iommu": "DMA-FQ"},
    "acs-redirect": {"per_switch": 2, "switch_port_acs": 29},
    "driver-false-claim": {"gpu": {"name": "NVIDIA GeForce RTX 4090"}, "driver": "525.60.11"},
}


class Gates(Case):
    def test_a_risky_pair_is_untouched_until_forced(self) -> None:
        for cause, machine in RISKY.items():
            with self.subTest(cause=cause):
                held = check(machine, "--force=busy,marked", faults=["freeze:0-1"])
                self.assertEqual((held.code, set(held.verdicts.values()), held.causes[0]), (3, {"untested"}, cause))
                self.assertIn("--force=risky", held.pair(0, 1)["reason"])
                self.assert_no_alarm(check(machine, "--force=risky"))

    def test_source_validation_alone_gates_nothing(self) -> None:
        self.assert_no_alarm(check({"per_switch": 2, "switch_port_acs": 0x11}))

    def test_a_busy_gpu_is_left_alone(self) -> None:
        machine = {"gpus": 3, "each": {"2": {"busy": True}}}
        done = check(machine)
        self.assertEqual({p for p, v in done.verdicts.items() if v == "verified"}, {(0, 1), (1, 0)})
        self.assertEqual((done.code, done.report["gpus"][2]["verdict"]), (3, "untested"))
        self.assertIn("as process 4242", done.report["gpus"][2]["reason"])
        self.assert_no_alarm(check(machine, "--force"))

    def test_one_freeze_never_becomes_many(self) -> None:
        faults = ["freeze:0-2", "freeze:1-2"]
        check(3, faults=faults, env=self.state)
        for _ in range(2):
            done = check(3, faults=faults, env=self.state)
            self.assertEqual([done.verdicts[p] for p in [(0, 1), (0, 2), (1, 2)]], ["verified", "hang", "untested"])
            self.assertIn("marked", done.pair(1, 2)["reason"])
        self.assert_no_alarm(check(3, "--force=marked", env=self.state))
        self.assert_no_alarm(check(3, env=self.state))

    def test_a_terminal_is_asked_once(self) -> None:
        for answer, code in [("y\n", 0), ("\n", 3)]:
            done = on_terminal([*simulator({"gpus": 3, "iommu": "DMA"}), DOCTOR], answer)
            self.assertEqual((done.code, done.out.count("[y/N]")), (code, 1))

    def test_nobody_to_ask_means_no(self) -> None:
        machines: list[Json] = [{"gpu": {"display": True}}, {"root": False, "per_switch": 2}]
        for machine in machines:
            self.assertEqual(on_terminal([*simulator(machine), DOCTOR], "n\n").code, 3)
            self.assertNotIn("[y/N]", on_terminal([*simulator(machine), DOCTOR, "--cautious"]).out)
            self.assertEqual(check(machine, "--force=risky").code, 0)
            for words in (["check"], ["env"], ["run", "--", "true"], ["report"]):
                done = run([*simulator(machine, ["freeze:0-1"]), DOCTOR, *words])
                self.assertNotIn("froze", done.err)
                self.assertIn("untested", done.out + done.err)
