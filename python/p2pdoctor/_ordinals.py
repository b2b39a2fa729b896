"""Which GPUs of a stored verdict a CUDA ordinal of this process can be, without asking CUDA."""

from __future__ import annotations

import glob
import os
from collections.abc import Mapping
from typing import Any

VISIBLE = "CUDA_VISIBLE_DEVICES"


def _in_pci_order(variables: Mapping[str, str]) -> bool:
    return variables.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"


def _devices_within_reach() -> int:
    """A container or a scheduler's cgroup hides the others, and CUDA then numbers only these."""
    nodes = glob.glob(glob.escape(os.environ.get("P2PDOCTOR_ROOT", "")) + "/dev/nvidia[0-9]*")
    return sum(os.access(node, os.R_OK | os.W_OK) for node in nodes)


class Numbering:
    """Where it cannot be sure, it gives every GPU that is possible."""

    def __init__(self, report: Mapping[str, Any]) -> None:
        every = report["gpus"]
        shown = [g for g in every if g["smi_index"] is not None or g["cuda_ordinal"] is not None]
        within_reach = _devices_within_reach() or len(shown)
        # The check may have run in a container, and been shown fewer than this process is.
        self._gpus = every if within_reach > len(shown) else shown
        self._hidden = len(self._gpus) - within_reach
        settings = report.get("system", {}).get("environment", [])
        self._then = {setting["name"]: setting["value"] or "" for setting in settings}

    def candidates(self, ordinal: int) -> set[int]:
        """Empty if this process has no such GPU."""
        if VISIBLE not in os.environ:
            return self._by_number(ordinal)
        entries = [entry.strip() for entry in os.environ[VISIBLE].split(",")]
        listed = [self._by_entry(entry) for entry in entries[: ordinal + 1]]
        # CUDA's list ends at the first entry that names no GPU, and a repeated one spoils it.
        if len(listed) <= ordinal or not all(listed) or len(set(entries)) < len(entries):
            return set()
        as_then = self._then.get(VISIBLE) == os.environ[VISIBLE] and self._sees_as_then()
        if as_then and len(listed[ordinal]) > 1:
            return {g["index"] for g in self._gpus if g["cuda_ordinal"] == ordinal}
        return listed[ordinal]

    def _sees_as_then(self) -> bool:
        return self._hidden == 0 and _in_pci_order(self._then) == _in_pci_order(os.environ)

    def _by_entry(self, entry: str) -> set[int]:
        if entry.isascii() and entry.isdigit():
            return self._by_number(int(entry))
        named = {g["index"] for g in self._gpus if (g["uuid"] or "").startswith(entry)}
        return named if entry.startswith("GPU-") and len(named) == 1 else set()

    def _by_number(self, number: int) -> set[int]:
        if self._hidden < 0 or number >= len(self._gpus) - self._hidden:
            return set()
        order = self._order()
        if order is None:
            return {gpu["index"] for gpu in self._gpus}
        return set(order[number : number + self._hidden + 1])

    def _order(self) -> list[int] | None:
        """CUDA's default order is its own choice, known only from a check that saw all of it."""
        if _in_pci_order(os.environ):
            return [gpu["index"] for gpu in self._gpus]
        seen = {gpu["cuda_ordinal"]: gpu["index"] for gpu in self._gpus}
        whole = set(seen) == set(range(len(self._gpus)))
        if not whole or VISIBLE in self._then or _in_pci_order(self._then):
            return None
        return [seen[ordinal] for ordinal in sorted(seen)]
