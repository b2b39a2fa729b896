"""Hangs, interruptions and workers that will not die."""

import ctypes
import json
import os
import signal
import subprocess
from pathlib import Path

from system.harness import DOCTOR, Case, Done, check, environment, simulator, wait_until


def children(pid: int) -> list[int]:
    found = subprocess.run(["sh", "-c", f"grep -ls '^PPid:.{pid}$' /proc/*/status"], capture_output=True, text=True)
    return [int(path.split("/")[2]) for path in found.stdout.split() if path.split("/")[2].isdigit()]


class Supervisor(Case):
    def journal(self) -> str:
        path = self.state_folder / "journal"
        return path.read_text() if path.exists() else ""

    def start_hanging_check(self, timeout: int) -> "subprocess.Popen[str]":
        command = [*simulator(3, ["hang:0-2:signal"]), DOCTOR, "--json", "--timeout", str(timeout)]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
            env=environment(self.state),
        )
        self.addCleanup(process.kill)
        wait_until(lambda: self.journal().count(" signal ") == 3)
        return process

    def reboot(self) -> None:
        (self.state_folder / "simulated-boot-id").write_text("another-boot\n")

    def test_a_hang_is_said_and_stored_and_ends_the_probing(self) -> None:
        done = check(3, "--timeout", "2", faults=["hang:0-1"], env=self.state)
        self.assertEqual(sorted(done.verdicts.values()), ["hang"] + ["untested"] * 5)
        self.assertIn("GPU 0 to GPU 1: copy-read hung", done.err)
        self.assertIn("has exited", " ".join(done.report["notes"]))
        self.assertEqual(self.stored().verdicts[0, 1], "hang")

    def test_ctrl_c_prints_what_is_known_and_condemns_nothing(self) -> None:
        process = self.start_hanging_check(300)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
        done = Done(process.returncode, out, err)
        self.assertEqual((done.code, done.verdicts[0, 1], done.verdicts[0, 2]), (3, "verified", "untested"))
        self.reboot()
        self.assert_no_alarm(check(3, env=self.state))

    def test_a_killed_supervisor_condemns_nothing_even_after_a_reboot(self) -> None:
        process = self.start_hanging_check(300)
        supervisor = children(process.pid)[0]
        workers = children(supervisor)
        os.kill(supervisor, signal.SIGKILL)
        process.communicate()
        wait_until(lambda: not any(Path(f"/proc/{pid}/fd/3").exists() for pid in workers))
        self.reboot()
        self.assert_no_alarm(check(3, env=self.state))

    def test_a_second_check_does_not_probe(self) -> None:
        first = self.start_hanging_check(300)
        second = check(3, "--timeout", "0.2", env=self.state)
        self.assertEqual((second.code, second.report["pairs"]), (3, []))
        self.assertIn("another check is running", second.err)
        first.terminate()
        first.communicate()

    def test_a_worker_that_cannot_be_reaped_holds_up_nothing(self) -> None:
        process = self.start_hanging_check(4)
        # A tracer that asks to see exits keeps its tracee, descriptors and all, through SIGKILL.
        seize, trace_exit, detach = 0x4206, 0x40, 17
        ptrace = ctypes.CDLL(None).ptrace
        held = [pid for pid in children(children(process.pid)[0]) if ptrace(seize, pid, None, ctypes.c_void_p(trace_exit)) == 0]
        try:
            out, _ = process.communicate(timeout=120)  # returns only once both pipes have closed
            if not held:
                self.skipTest("ptrace is not permitted here")
            self.assertTrue(all(Path(f"/proc/{pid}").exists() for pid in held))
            self.assertEqual(process.returncode, 1)
            self.assertIn("did not die", " ".join(json.loads(out)["notes"]))
        finally:
            for pid in held:
                ptrace(detach, pid, None, None)

    def test_a_hang_in_cuinit_or_nvml_is_survived(self) -> None:
        for call in ("cuInit", "nvmlInit"):
            done = check({"hang_in": call}, "--timeout", "0.4")
            self.assertEqual((done.code, set(done.verdicts.values())), (3, {"untested"}))
            self.assertIn("hung", done.err)

    def test_a_deadline_is_not_a_hang(self) -> None:
        done = check(2, "--deadline", "2", "--timeout", "300", faults=["hang:0-1"])
        self.assertEqual((done.code, done.pair(0, 1)["reason"]), (3, "the deadline passed"))

    def test_a_journal_that_cannot_be_kept_is_announced(self) -> None:
        done = check(2, env={"P2PDOCTOR_STATE_DIR": "/proc/nowhere"})
        self.assertEqual(done.code, 3)
        self.assertIn("journal cannot be written", done.err)
        if self.folder.stat().st_dev == Path("/").stat().st_dev:
            self.assertIn("will not outlive", check({"container": True}, env=self.state).err)
