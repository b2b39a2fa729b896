"""What a check learns, and how it degrades."""

from system.harness import DOCTOR, Case, check, run


class Inventory(Case):
    def test_paths_claims_and_redirecting_bridges(self) -> None:
        done = check("thread-002", "--passive")
        self.assertEqual([done.pair(0, to)["path"] for to in (1, 2, 4)], ["PIX", "PHB", "SYS"])
        self.assertEqual(done.pair(0, 1)["acs_redirect"], ["0000:03:08.0", "0000:03:09.0"])
        self.assertEqual((done.pair(0, 4)["claimed"], done.pair(0, 4)["nvml_read"]), (False, "TNS"))
        self.assertEqual((done.code, done.pair(0, 1)["probes"]), (3, []))

    def test_cuda_order_is_not_pci_order(self) -> None:
        done = check({"gpus": 3, "cuda_order": [2, 0, 1]}, faults=["zeros:0-2"])
        self.assertEqual([gpu["cuda_ordinal"] for gpu in done.report["gpus"]], [1, 2, 0])
        self.assertEqual([p for p, v in done.verdicts.items() if v != "verified"], [(0, 2)])

    def test_hidden_gpus_form_no_pairs_and_are_not_lost(self) -> None:
        done = check(4, env={"CUDA_VISIBLE_DEVICES": "3,1"})
        self.assert_no_alarm(done)
        self.assertEqual(list(done.verdicts), [(1, 3), (3, 1)])
        self.assertEqual(done.report["gpus"][0]["reason"], "hidden by CUDA_VISIBLE_DEVICES")

    def test_without_root_acs_is_unknown_not_off(self) -> None:
        done = check({"root": False, "per_switch": 2, "switch_port_acs": 29})
        self.assertEqual((done.pair(0, 1)["acs_redirect"], done.pair(0, 1)["verdict"]), (None, "untested"))
        self.assertIn("ACS is unknown", " ".join(done.report["notes"]))

    def test_without_nvml(self) -> None:
        done = check({"nvml": False})
        self.assert_no_alarm(done)
        self.assertIsNone(done.report["gpus"][0]["other_processes"])
        self.assertIn("NVML is not usable", " ".join(done.report["notes"]))

    def test_an_old_driver_skips_what_it_lacks(self) -> None:
        done = check({"cuda_version": 7050, "driver": "352.39"})
        self.assert_no_alarm(done)
        self.assertEqual([p["name"] for p in done.pair(0, 1)["probes"] if p["result"] == "skipped"], ["atomic", "vmm"])

    def test_no_gpu_is_unknown(self) -> None:
        self.assertEqual(check(0).code, 3)

    def test_a_driver_that_will_not_start_verifies_nothing(self) -> None:
        done = check({"init_error": 999})
        self.assertEqual((done.code, set(done.verdicts.values())), (3, {"untested"}))

    def test_the_kernel_log_and_module_parameters_are_read(self) -> None:
        log = ["NVRM: Xid (PCI:0000:03:00): 13, pid=7, Graphics Exception"] * 2
        report = check({"kernel_log": log, "registry": "RMPcieP2PType=0"}, "--passive").report
        self.assertEqual([(e["code"], e["device"], e["count"]) for e in report["events"]], [(13, "0000:03:00.0", 2)])
        self.assertIn("RMPcieP2PType", [p["name"] for p in report["driver"]["parameters"]])

    def test_bad_usage_exits_2(self) -> None:
        for flags in (["--gpus", "9"], ["--gpus", "a"], ["--timeout", "0"], ["--force=all-of-it"], ["--loopback", "1"]):
            with self.subTest(flags=flags):
                self.assertEqual(check(2, *flags).code, 2)
        self.assertEqual(run([DOCTOR, "chekc"]).code, 2)
