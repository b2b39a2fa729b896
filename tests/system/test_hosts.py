"""hosts over loopback. tests/cluster has the faulty networks and the launchers."""

import shlex
import signal
import subprocess
import time
from pathlib import Path

from system.harness import DOCTOR, Case, Done, Json, Word, explain, run, simulator, wait_until
from system.hosts import KEY, Hosts, call, finish, verdicts

# Other tests run beside these, and must not make a host look silent.
PATIENT = ["--json", "--timeout", "60", "--wait", "60"]


def has_joined(process: "subprocess.Popen[bytes]") -> bool:
    """Its second thread is the one that tells rank 0 that it is alive."""
    return len(list(Path(f"/proc/{process.pid}/task").iterdir())) > 1


class Joining(Case):
    def test_healthy_hosts_are_ok_and_strangers_get_only_a_nonce(self) -> None:
        hosts, bad = Hosts(self.folder, 3), self.folder / "bad"
        bad.write_text("stale\n")
        first = hosts.start(0, *PATIENT, "--exclude-file", bad)
        for words in (b"", b'{"rank": 1}\n', bytes(72), b"\xff" * 1000):
            with call(hosts.port) as stranger:
                stranger.sendall(words)
                self.assertEqual(len(stranger.makefile("rb").read()), 32)
        (wrong,) = finish(hosts.start(1, P2PDOCTOR_KEY="another"))
        self.assertEqual((wrong.code, wrong.out), (3, ""))
        self.assertIn("P2PDOCTOR_KEY", wrong.err)
        ends = finish(first, hosts.start(1, *PATIENT), hosts.start(2, *PATIENT))
        self.assertEqual(
            [(end.code, bool(end.out)) for end in ends], [(0, True), (0, False), (0, False)], ends
        )
        report = ends[0].report
        self.assertEqual(
            (verdicts(ends[0]), report["exclude"], report["hostlist"]), (["ok"] * 3, [], "")
        )
        self.assertIn("7 connections did not prove the key", report["notes"][0])
        self.assertNotIn("stale", bad.read_text())
        self.assertFalse([file for file in self.folder.glob("node*/*") if KEY in file.read_text()])

    def test_an_absent_a_killed_and_a_hung_host_cost_no_other_result(self) -> None:
        hosts = Hosts(self.folder, 6)
        first = hosts.start(0, "--json", "--wait", "6", "--timeout", "16")
        others = [hosts.start(rank, "--timeout", "60") for rank in range(1, 5)]
        for process, number in (others[0], signal.SIGKILL), (others[1], signal.SIGSTOP):
            wait_until(lambda: has_joined(process))  # noqa: B023
            process.send_signal(number)
        (done,) = finish(first)
        others[1].kill()
        self.assertEqual([end.code for end in finish(*others)], [-9, -9, 3, 3])
        self.assertEqual(
            (done.code, verdicts(done)), (3, ["ok", "unknown", "unknown", "ok", "ok", "unknown"])
        )
        self.assertEqual(
            [host["rank"] for host in done.report["network"]["hosts"] if host.get("excluded")],
            [1, 2, 5],
        )
        self.assertEqual(explain(done.out).code, 3)
        fleet = run([DOCTOR, "fleet", "--json", "-"], stdin=done.out.encode())
        self.assertIn("a report of p2pdoctor hosts", fleet.out + fleet.err)

    def test_the_others_say_so_when_rank_0_is_lost(self) -> None:
        for number in signal.SIGKILL, signal.SIGSTOP:
            hosts = Hosts(self.folder, 3)
            first, second = (
                hosts.start(0, *PATIENT),
                hosts.start(1, "--timeout", "2", "--wait", "60"),
            )
            wait_until(lambda: has_joined(second))  # noqa: B023
            first.send_signal(number)
            (done,) = finish(second)
            first.kill()
            finish(first)
            self.assertEqual((done.code, done.out), (3, ""))
            self.assertIn("rank 0, at 127.0.0.1, was lost", done.err)

    def test_one_host_proves_nothing_however_many_processes_it_runs(self) -> None:
        hosts = Hosts(self.folder, 2)
        env = {"P2PDOCTOR_KEY": "", "HOME": str(self.folder), "P2PDOCTOR_HOST": "same"}
        ends = finish(*(hosts.start(rank, *PATIENT[1:], **env) for rank in range(2)))
        self.assertEqual([end.code for end in ends], [3, 3])
        self.assertIn("only one host", ends[0].out)
        key = self.folder / ".config/p2pdoctor/key"
        self.assertEqual((key.stat().st_mode & 0o777, len(list(key.parent.iterdir()))), (0o600, 1))
        key.chmod(0o644)
        self.assertIn("chmod 600", finish(hosts.start(0, **env))[0].err)
        self.assertEqual(run([DOCTOR, "hosts"]).code, 2)


class WithGpus(Case):
    """The hosts share one simulated machine, so that its NCCL joins them. Each sees one GPU."""

    def run_hosts(self, machine: Json, *flags: str, then: str = "", **env: str) -> Done:
        size = machine["gpus"]
        hosts = Hosts(self.folder, size)
        script = """own=$P2PDOCTOR_SIM/root-$1; [ -d "$own" ] || cp -a "$P2PDOCTOR_ROOT" "$own"
            export P2PDOCTOR_ROOT=$own CUDA_VISIBLE_DEVICES=$1; shift; exec env "$@"
            """
        (self.folder / "on").write_text(script)
        lines = []
        for rank in range(size):
            settings = [f"{name}={value}" for name, value in (hosts.settings(rank) | env).items()]
            place = f"hosts --rank {rank} --size {size} --join 127.0.0.1:{hosts.port}"
            words: list[Word] = [
                "sh",
                self.folder / "on",
                str(rank),
                *settings,
                DOCTOR,
                *(then or place).split(),
                *flags,
            ]
            lines.append(shlex.join(map(str, words)))
        whole = (
            lines[-1]
            if then
            else " & ".join([*lines[1:], lines[0]]) + "; code=$?; wait; exit $code"
        )
        return run([*simulator({"gpu": {"free_mib": 32}, **machine}), "sh", "-c", whole])

    def test_nvlink_and_nccl_join_the_hosts_of_a_rack(self) -> None:
        rack = {"gpus": 3, "nvswitch": True, "rack": 1, "gpu": {"free_mib": 32, "fabric": "ready"}}
        done = self.run_hosts(rack, *PATIENT, "--nccl")
        self.assertEqual(
            (done.code, [rail["name"] for rail in done.report["network"]["rails"]]),
            (0, ["TCP", "NVLink 0", "NCCL"]),
            done.out,
        )
        self.assertEqual(
            {state for host in done.report["network"]["hosts"] for state in host["rails"]}, {"ok"}
        )
        done = self.run_hosts({**rack, "imex": False}, *PATIENT)
        self.assertEqual(
            (done.code, done.causes, done.report["exclude"]), (1, ["imex-channel"], [])
        )
        done = self.run_hosts({**rack, "nccl": 0}, *PATIENT, "--nccl")
        self.assertEqual((done.code, verdicts(done)), (3, ["unknown"] * 3))

    def test_a_fault_stands_until_the_same_test_passes(self) -> None:
        good = {"gpus": 3}
        done = self.run_hosts(
            {**good, "faults": ["bitflip:0-2:nccl-shm", "bitflip:1-2:nccl-shm"]}, *PATIENT, "--nccl"
        )
        self.assertEqual(
            (done.code, done.causes, done.report["hostlist"]),
            (1, ["network-corruption"], "node2"),
            done.out,
        )
        self.assertEqual(explain(done.out).causes, ["network-corruption"])
        self.assertEqual(self.run_hosts(good, then="check").code, 1)
        status = self.run_hosts(good, "--json", then="status")
        self.assertEqual(
            (status.code, status.causes, status.report["summary"]["rows"][0]["clear"]),
            (1, ["network-corruption"], "p2pdoctor hosts --nccl"),
        )
        self.assertIn("NOT avoided", self.run_hosts(good, then="env").err)
        weaker = self.run_hosts(good, *PATIENT)
        self.assertEqual(
            (weaker.code, weaker.causes, weaker.report["exclude"]), (1, ["host-failed"], ["node2"])
        )
        for detour in {"NCCL_SHM_DISABLE": "1"}, {"NCCL_NET_PLUGIN": "none"}:
            other_way = self.run_hosts(good, *PATIENT, "--nccl", **detour)
            self.assertEqual(other_way.report["exclude"], ["node2"], detour)
        self.assertEqual(self.run_hosts(good, *PATIENT, "--nccl").code, 0)
        self.assertEqual(self.run_hosts(good, then="status").code, 0)

    def test_a_fault_between_hosts_leaves_the_pairs_inside_one_usable(self) -> None:
        faulty = {"gpus": 3, "faults": ["bitflip:0-2:nccl-shm", "bitflip:1-2:nccl-shm"]}
        self.assertEqual(self.run_hosts(faulty, *PATIENT, "--nccl").code, 1)

        def check(state: str) -> Done:
            whole = simulator({"gpus": 3, "gpu": {"free_mib": 32}})
            folder = f"P2PDOCTOR_STATE_DIR={self.folder / state}"
            return run([*whole, "env", folder, "P2PDOCTOR_HOST=node2", DOCTOR, "check", "--json"])

        done = check("node2")
        summary = done.report["summary"]
        self.assertEqual((done.code, summary["peers"]), (1, [[1, 2], [0, 2], [0, 1]]))
        self.assertEqual([row.get("avoid") for row in summary["rows"]], [None])
        # A later check that knows nothing of the fault has not repeated its test.
        time.sleep(1)  # reports are ordered by the second
        later = check("elsewhere")
        fleet = run([DOCTOR, "fleet", "--json", "-"], stdin=(done.out + later.out).encode())
        self.assertEqual((later.code, fleet.report["exclude"]), (0, ["node2"]))

    def test_what_status_calls_a_problem_is_one_here(self) -> None:
        done = self.run_hosts({"gpus": 3, "each": {"1": {"ecc_errors": 3}}}, *PATIENT)
        self.assertEqual((done.code, verdicts(done)), (1, ["ok", "problem", "ok"]), done.out)
        self.assertEqual(self.run_hosts({"gpus": 3}, then="check --expect-gpus 8").code, 1)
        self.assertEqual(self.run_hosts({"gpus": 3}, *PATIENT).report["exclude"], ["node2"])

    def test_a_host_whose_gpu_could_not_be_tested_is_not_ok(self) -> None:
        for change, expected in (
            ({"init_error": 999}, ["unknown"] * 3),
            ({"each": {"1": {"allocation_error": 2}}}, ["ok", "unknown", "ok"]),
            ({"each": {"1": {"busy": True}, "2": {"mig": True}}}, ["ok"] * 3),
        ):
            done = self.run_hosts({"gpus": 3, **change}, *PATIENT)
            self.assertEqual(verdicts(done), expected, done.out)
        unseen = self.run_hosts({"gpus": 3}, *PATIENT, CUDA_VISIBLE_DEVICES="")
        self.assertEqual(unseen.code, 0, unseen.out)

    def test_nor_is_one_whose_pairs_were_held_back(self) -> None:
        hosts = Hosts(self.folder, 2)
        risky = hosts.start(1, *PATIENT, under=simulator("thread-000"))
        done = finish(hosts.start(0, *PATIENT), risky)[0]
        self.assertEqual((done.code, verdicts(done)), (3, ["ok", "unknown"]), done.out)
        busy = simulator({"gpus": 3, "gpu": {"free_mib": 32}, "each": {"1": {"busy": True}}})
        done = finish(hosts.start(0, *PATIENT), hosts.start(1, *PATIENT, under=busy))[0]
        self.assertEqual(done.code, 0, done.out)

    def test_a_fabric_that_failed_is_not_taken_for_a_missing_channel(self) -> None:
        rack = {"gpus": 3, "nvswitch": True, "rack": 1, "gpu": {"free_mib": 32, "fabric": "ready"}}
        done = self.run_hosts({**rack, "each": {"1": {"fabric": "failed"}}}, *PATIENT)
        self.assertEqual((done.causes, done.report["exclude"]), (["host-failed"], ["node1"]))

    def test_other_commands_read_its_reports(self) -> None:
        faulty = {"gpus": 3, "faults": ["bitflip:0-2:nccl-shm", "bitflip:1-2:nccl-shm"]}
        good, bad = self.folder / "good.json", self.folder / "bad.json"
        good.write_text(self.run_hosts({"gpus": 3}, *PATIENT).out)
        bad.write_text(self.run_hosts(faulty, *PATIENT, "--nccl").out)
        self.assertIn("not in the latest test", run([DOCTOR, "explain", bad, good]).out)
        self.assertEqual(run([DOCTOR, "diff", good, bad]).code, 2)
        redacted = [self.run_hosts(faulty, "--json", "--redact", then="status").out]
        for form in "text", "markdown", "html", "json":
            text = self.run_hosts(faulty, *PATIENT[1:], "--nccl", "--format", form).out
            self.assertEqual(explain(text).causes, ["network-corruption"], text)
            redacted.append(
                run([DOCTOR, "explain", "--json", "--redact", "-"], stdin=text.encode()).out
            )
        self.assertNotRegex("".join(redacted), r"node[\d\[]")

    def test_a_freeze_holds_its_test_back_until_that_is_forced_and_passes(self) -> None:
        rack = {"gpus": 3, "nvswitch": True, "rack": 1, "gpu": {"free_mib": 32, "fabric": "ready"}}
        for test in "hosts-nvlink", "hosts-nccl":
            uuid = self.run_hosts(rack, "--json", then="check").report["gpus"][2]["uuid"]
            (self.folder / "node2/journal").write_text(
                f"p2pdoctor-journal 1\nfreeze {uuid} {uuid} {test} 0 {time.time_ns() // 1000} 0"
                + (" NCCL_SOCKET_IFNAME=lo\n" if test == "hosts-nccl" else "\n")
            )
            for _ in range(2):
                held = self.run_hosts(rack, *PATIENT, "--nccl")
                self.assertEqual((held.code, held.report["exclude"]), (1, ["node2"]), held.out)
            (row, *_) = self.run_hosts(rack, "--json", then="status").report["summary"]["rows"]
            done = self.run_hosts(rack, *PATIENT, *row["clear"].split()[2:])
            self.assertEqual(done.code, 0, done.out)
            self.assertEqual(self.run_hosts(rack, then="status").code, 0)
