"""A report as an object. docs/formats.md describes its JSON."""

from __future__ import annotations

import html
import json
from typing import Any, Literal, NamedTuple, cast

from ._program import NoAnswer, output_of


class Finding(NamedTuple):
    """A cause, with its evidence and fixes in `json`."""

    cause: str
    severity: str
    confidence: str
    summary: str
    gpus: list[int]
    json: dict[str, Any]


class Pair(NamedTuple):
    """Accesses by the GPU `source` to the memory of `target`."""

    source: int
    target: int
    verdict: str
    reason: str | None
    json: dict[str, Any]


class Report:
    """The result of a command. GPUs are numbered in PCI order, as nvidia-smi numbers them."""

    def __init__(self, document: dict[str, Any]) -> None:
        self.json = document

    @property
    def verdict(self) -> Literal["ok", "problem", "unknown"]:
        return cast('Literal["ok", "problem", "unknown"]', self.json["verdict"])

    @property
    def findings(self) -> list[Finding]:
        """The best explanation comes first."""
        return [
            Finding(f["cause"], f["severity"], f["confidence"], f["summary"], f["gpus"], f)
            for f in self.json["findings"]
        ]

    @property
    def pairs(self) -> list[Pair]:
        return [Pair(p["from"], p["to"], p["verdict"], p["reason"], p) for p in self.json["pairs"]]

    def pair(self, source: int, target: int) -> Pair:
        """Raises KeyError if the report has no such pair."""
        for pair in self.pairs:
            if (pair.source, pair.target) == (source, target):
                return pair
        raise KeyError(f"the report has no pair {source}->{target}")

    def __bool__(self) -> bool:
        """True only if it is ok, so that `if check():` cannot pass a broken machine."""
        return self.verdict == "ok"

    def __repr__(self) -> str:
        causes = "".join(f", {finding.cause}" for finding in self.findings)
        return f"<p2pdoctor.Report: {self.verdict}{causes}>"

    def __str__(self) -> str:
        return self._as("text")

    def _repr_html_(self) -> str:
        """For a notebook. The frame keeps the page's styles apart from the notebook's."""
        page = html.escape(self._as("html"))
        style = "width: 100%; height: 40em; border: 0"
        return f'<iframe sandbox title="p2pdoctor" style="{style}" srcdoc="{page}"></iframe>'

    def _as(self, form: str) -> str:
        try:
            if "schema" not in self.json:
                raise NoAnswer(" ".join(self.json["notes"]))
            saved = json.dumps(self.json).encode()
            return output_of(["explain", "--format", form, "-"], 60, saved).decode()
        except NoAnswer as reason:
            message = f"The verdict is {self.verdict}: {reason}"
            return html.escape(message) if form == "html" else message


def report_from(words: list[str], patience: float, given: bytes = b"") -> Report:
    try:
        return Report(json.loads(output_of([words[0], "--json", *words[1:]], patience, given)))
    except NoAnswer as reason:
        nothing: dict[str, Any] = {key: [] for key in ("findings", "gpus", "pairs")}
        return Report({"verdict": "unknown", "notes": [str(reason)], **nothing})
