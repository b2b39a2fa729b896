"""What is kept from one check to the next."""

from system.harness import Case, Json, check


class Store(Case):
    def test_passes_expire_and_faults_do_not(self) -> None:
        changes: list[Json] = [{"driver": "560.35.03"}, {"root_port_acs": 29}, {"iommu": "identity"}]
        for change in changes:
            with self.subTest(change=change):
                check(2, faults=["zeros:0-1"], env=self.state)
                check(change, "--passive", env=self.state)
                self.assertEqual(self.stored().verdicts, {(0, 1): "corrupt", (1, 0): "untested"})

    def test_a_replaced_card_does_not_inherit_a_fault(self) -> None:
        check(2, faults=["zeros:0-1"], env=self.state)
        self.assertEqual(check({"each": {"1": {"device_id": 1}}}, "--passive", env=self.state).verdicts[0, 1], "untested")

    def test_a_damaged_verdict_is_named_and_replaced(self) -> None:
        self.state_folder.mkdir()
        (self.state_folder / "verdict.json").write_text('{"schema": 1, "gp')
        self.assertIn("cut short", " ".join(check(2, env=self.state).report["notes"]))
        self.assertEqual(self.stored().report["verdict"], "ok")
