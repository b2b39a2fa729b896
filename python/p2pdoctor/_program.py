"""Finds the p2pdoctor program, and runs it."""

from __future__ import annotations

import contextlib
import csv
import functools
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

USAGE_STATUS = 2


class UsageError(ValueError):
    """An argument or an input was refused. The message says why."""


class NoAnswer(Exception):
    """The program ended, or was given up on, without a report."""


def _bundled_programs() -> Iterator[Path]:
    packages = Path(__file__).resolve().parent.parent
    yield packages / "bin/p2pdoctor"  # where `pip install --target` puts it
    for record in packages.glob("p2pdoctor-*.dist-info/RECORD"):
        for path, *_ in csv.reader(record.read_text(encoding="utf-8").splitlines()):
            if path.endswith("/bin/p2pdoctor"):
                yield packages / path


@functools.lru_cache(maxsize=None)  # noqa: UP033, as Python 3.8 has no functools.cache
def find_program() -> str:
    """The one that came with this package, or else the one on the PATH."""
    for path in _bundled_programs():
        if path.is_file():
            return str(path)
    if found := shutil.which("p2pdoctor"):
        return found
    raise FileNotFoundError("the p2pdoctor program is missing; install the p2pdoctor package again")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """As Ctrl-C does, so that it ends its workers. One stuck in the kernel is not waited for."""
    for request in (signal.SIGINT, signal.SIGKILL):
        process.send_signal(request)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=5)
            return


def output_of(words: list[str], patience: float, given: bytes = b"") -> bytes:
    """What the program prints. Its input is no terminal, so it never asks a question."""
    pipe = subprocess.PIPE
    process = subprocess.Popen([find_program(), *words], stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        printed, said = process.communicate(given, timeout=patience)
    except subprocess.TimeoutExpired:
        _stop(process)
        raise NoAnswer(f"p2pdoctor gave no answer in {patience:g} s") from None
    except BaseException:
        _stop(process)
        raise
    message = said.decode(errors="replace").strip()
    if process.returncode == USAGE_STATUS:
        raise UsageError(message)
    if process.returncode < 0 or not printed:
        raise NoAnswer(message or f"p2pdoctor ended with status {process.returncode}")
    return printed
