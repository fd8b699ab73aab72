"""The section that every result has: the inputs, and all that was skipped or assumed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from flawlens.notes import Account
from flawlens.report.section import Section
from flawlens.words import count, listing


@dataclass(frozen=True)
class WhatWasRead(Section):
    template = "report/what_was_read.html"
    anchor = "read"
    link = "Input"
    fold = "What was read"
    opens_terminal = True

    account: Account
    #: Where causes were sought: the columns that were no candidates, each with why.
    left_out: Mapping[str, str] | None = None

    @property
    def label_files(self) -> dict[str, dict[str, Any]]:
        return {side: facts for side, facts in self.account.sides.items() if "regions" in facts}

    def summary(self) -> dict[str, Any]:
        left_out = {} if self.left_out is None else {"left_out": dict(self.left_out)}
        return left_out | {"read": self.account.to_dict()}

    def lines(self) -> Iterator[str]:
        yield "What was read"
        for side, facts in self.label_files.items():
            regions = count(facts["regions"], "defect" if side == "truth" else "prediction")
            classes = f"; classes {listing(facts['classes'])}" if facts["classes"] else ""
            yield f"  {side}: {facts['format']}, {regions} on {count(facts['images'], 'image')}{classes}"
        for note in self.account.notes:
            yield f"  Check: {note.text}" if note.warning else f"  {note.text}"
        for name, why in (self.left_out or {}).items():
            yield f"  Not a candidate cause: {name}, since {why}."

    def brief_lines(self) -> Iterator[str]:
        if warnings := [f"  {note.text}" for note in self.account.notes if note.warning]:
            yield "Check the input"
            yield from warnings
