"""A rank of hosts is killed, or a message to it is replayed, at each step of a real run."""

import contextlib
import itertools
import select
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from system.harness import DOCTOR, Case, Done, run
from system.hosts import Hosts, call, finish, verdicts

FLAGS = ["--json", "--wait", "60", "--timeout", "10"]


def relay(listener: socket.socket, port: int, meddle: Callable[[bytes], bytes]) -> None:
    """Joins one host with rank 0, and lets `meddle` change each instruction on its way."""
    with listener.accept()[0] as host, call(port) as rank_0, contextlib.suppress(OSError):
        while True:
            source = select.select([host, rank_0], [], [])[0][0]
            data = source.recv(1 << 20)
            if not data:
                return
            (host if source is rank_0 else rank_0).sendall(
                meddle(data) if b'"errand"' in data else data
            )


class AtEachStep(Case):
    def run_until(self, step: int, victim: int | None) -> tuple[bytes, list[Done]]:
        """Gives the instruction at which it struck, if there were so many, and how each ended."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        hosts, behind = Hosts(folder, 3), Hosts(folder, 3)
        seen: list[bytes] = []

        def meddle(data: bytes) -> bytes:
            seen.append(data)
            if len(seen) != step + 1:
                return data
            if victim is None:
                return seen[max(step - 1, 0)] + data
            ranks[victim].kill()
            return data

        with socket.create_server(("127.0.0.1", behind.port)) as listener:
            ranks = [hosts.start(0, *FLAGS), behind.start(1, *FLAGS), hosts.start(2, *FLAGS)]
            thread = threading.Thread(target=relay, args=(listener, hosts.port, meddle))
            thread.start()
            ends = finish(*ranks)
            thread.join()
        for rank in range(3):
            status = run([DOCTOR, "status", "--json"], hosts.settings(rank))
            self.assertEqual((status.code, status.report.get("history")), (3, None), status.out)
        return b"".join(seen[step : step + 1]), ends

    def steps(self, victim: int | None) -> Iterator[list[Done]]:
        """Up to the last instruction, which only gives the exit status."""
        for step in itertools.count():
            instruction, ends = self.run_until(step, victim)
            if b'"leave"' in instruction or not instruction:
                self.assertEqual(verdicts(ends[0]), ["ok"] * 3)
                # Rank 0 may die before it has told the last host.
                self.assertIn(ends[2].code, (0, 3) if victim == 0 else (0,))
                self.assertGreaterEqual(step, 8)
                return
            yield ends

    def expect_only_host_1_lost(self, ends: list[Done]) -> None:
        self.assertEqual((ends[0].code, ends[2].code), (3, 3), ends)
        self.assertEqual(verdicts(ends[0]), ["ok", "unknown", "ok"], ends[0].out)
        self.assertEqual((ends[0].report["exclude"], ends[0].causes), (["node1"], []))

    def test_a_killed_host_is_named_and_costs_no_other_result(self) -> None:
        for ends in self.steps(victim=1):
            self.expect_only_host_1_lost(ends)

    def test_the_others_say_that_rank_0_was_killed(self) -> None:
        for ends in self.steps(victim=0):
            self.assertEqual([(end.code, end.out) for end in ends], [(-9, ""), (3, ""), (3, "")])
            self.assertTrue(all("rank 0, at 127.0.0.1, was lost" in end.err for end in ends[1:]))

    def test_a_replayed_instruction_is_refused(self) -> None:
        for ends in self.steps(victim=None):
            self.assertEqual(ends[1].code, 3)
            self.assertIn("a message was changed on its way", ends[1].err)
            self.expect_only_host_1_lost(ends)
