"""An installed p2pdoctor, and servers that end with the test."""

import json
import subprocess
from pathlib import Path
from typing import Optional, Sequence

from system.harness import BUILD, Case, Done, Json, Word, environment, run, simulator

SMALL: Json = {"per_switch": 2, "gpu": {"free_mib": 24}}
BROKEN: Json = {**SMALL, "switch_port_acs": 29, "faults": ["zeros:0-1", "zeros:1-0"]}
FORCE = "--force=risky"  # without it, the broken machine is gated and never probed


class Site(Case):
    def setUp(self) -> None:
        super().setUp()
        self.folder.chmod(0o755)
        self.prefix = self.folder / "usr"
        self.must(["cmake", "--install", BUILD, "--prefix", self.prefix])
        self.deploy = self.prefix / "share/p2pdoctor/deploy"
        self.path = {"PATH": f"{self.prefix}/bin:{environment()['PATH']}"}

    def must(self, command: Sequence[Word], env: Optional[dict[str, str]] = None, stdin: str = "") -> str:
        done = run(command, env, stdin.encode())
        self.assertEqual(done.code, 0, done.out + done.err)
        return done.out

    def serve(self, command: Sequence[Word], env: Optional[dict[str, str]] = None) -> "subprocess.Popen[bytes]":
        with open(self.folder / "servers.log", "a") as log:
            server = subprocess.Popen(command, cwd=self.folder, env=environment(env), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.addCleanup(server.wait)
        self.addCleanup(server.terminate)
        return server

    def on(self, machine: Json, *command: Word, env: Optional[dict[str, str]] = None) -> Done:
        return run([*simulator(machine), *command], {**self.state, **self.path, **(env or {})})

    def script(self, name: str, body: str) -> Path:
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"#!/bin/sh\n{body}\n")
        file.chmod(0o755)
        return file

    def describe(self, name: str, machine: Json) -> None:
        (self.folder / "new").write_text(json.dumps(machine))
        (self.folder / "new").replace(self.folder / f"{name}.json")
