"""Several processes on this machine, each of which takes itself for a host."""

import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from system.harness import DOCTOR, Done, Word, environment, wait_until

KEY = "a key that no output may show"


class Hosts:
    def __init__(self, folder: Path, size: int) -> None:
        self.folder, self.size = folder, size
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def settings(self, rank: int) -> dict[str, str]:
        name = f"node{rank}"
        return {
            "P2PDOCTOR_KEY": KEY,
            "P2PDOCTOR_HOST": name,
            "P2PDOCTOR_STATE_DIR": str(self.folder / name),
            "NCCL_SOCKET_IFNAME": "lo",
        }

    def start(
        self, rank: int, *flags: Word, under: Sequence[Word] = (), **env: str
    ) -> "subprocess.Popen[bytes]":
        place = ["--rank", str(rank), "--size", str(self.size), "--join", f"127.0.0.1:{self.port}"]
        return subprocess.Popen(
            [*under, DOCTOR, "hosts", *place, *flags],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment({**self.settings(rank), **env}),
        )


def call(port: int) -> socket.socket:
    callers: list[socket.socket] = []

    def connects() -> bool:
        try:
            callers.append(socket.create_connection(("127.0.0.1", port), timeout=60))
        except ConnectionRefusedError:
            return False
        return True

    wait_until(connects)
    return callers[0]


def finish(*processes: "subprocess.Popen[bytes]") -> list[Done]:
    ends = []
    for process in processes:
        out, err = (text.decode() for text in process.communicate(timeout=300))
        assert "Sanitizer" not in err and "runtime error" not in err and KEY not in out + err, err
        ends.append(Done(process.returncode, out, err))
    return ends


def verdicts(done: Done) -> list[str]:
    return [host["verdict"] for host in done.report["hosts"]]
