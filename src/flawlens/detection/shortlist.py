"""What `compare` returns for several candidates, each of which is set against the old model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from flawlens.detection.comparison import Comparison
from flawlens.detection.judgement import Standing
from flawlens.detection.sections.candidates import CandidateDetails, Candidates
from flawlens.gate import Gate
from flawlens.notes import Account
from flawlens.report.result import Result
from flawlens.report.section import Section
from flawlens.report.what_was_read import WhatWasRead
from flawlens.tables.clashes import name_beside
from flawlens.words import listing

_PLURALS = {
    Standing.BETTER: "are better",
    Standing.WORSE: "are worse",
    Standing.UNPROVEN: "cannot be shown to be no worse",
    Standing.LEVEL: "are not clearly better or worse",
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Shortlist(Result):
    """The result of `compare` with several candidates.

    Attributes
    ----------
    verdict
        The conclusion, as a sentence.
    candidates
        A `Comparison` for each, in the order given. Their tests allow for their number.
    defects
        The tables of all, with each one's number in `candidate`.
    """

    candidates: list[Comparison]

    @property
    def defects(self) -> pl.DataFrame:
        tables = [
            one.defects.rename(lambda name: name_beside(name, ["candidate"])).select(
                pl.lit(one.number, pl.Int64).alias("candidate"), pl.all()
            )
            for one in self.candidates
        ]
        return pl.concat(tables, how="diagonal_relaxed")

    def with_standing(self, standing: Standing) -> list[Comparison]:
        return [one for one in self.candidates if one.judgement.standing is standing]

    @property
    def verdict(self) -> str:
        clauses = []
        for standing, plural in _PLURALS.items():
            numbers = [str(one.number) for one in self.with_standing(standing)]
            if len(numbers) == 1:
                clauses.append(f"candidate {numbers[0]} {plural.replace('are ', 'is ')}")
            elif numbers:
                clauses.append(f"candidates {listing(numbers, len(numbers))} {plural}")
        return "; ".join(clauses).capitalize()

    @cached_property
    def gate(self) -> Gate | None:
        """Every candidate must pass, so that a pass holds for whichever is deployed."""
        gates = {one.called: one.gate for one in self.candidates if one.gate}
        checks = [
            replace(check, name=f"{called}: {check.name}", text=f"{called}{_at(gate)}: {check.text}")
            for called, gate in gates.items()
            for check in gate.checks
        ]
        remarks = [f"{called}: {remark}" for called, gate in gates.items() for remark in gate.remarks]
        passing = [called for called, gate in gates.items() if gate.passed]
        if 0 < len(passing) < len(gates):
            remarks.insert(0, f"{listing(passing, len(passing))} {'pass' if len(passing) > 1 else 'passes'}.")
        return Gate(tuple(checks), remarks=tuple(remarks)) if gates else None

    @cached_property
    def account(self) -> Account:
        """A note that not all candidates have says whose it is."""
        first = self.candidates[0].account
        shared = [note for note in first.notes if all(note in one.account.notes for one in self.candidates)]
        account = Account({side: facts for side, facts in first.sides.items() if side != "candidate"}, list(shared))
        for one in self.candidates:
            account.sides[f"candidate {one.number}"] = one.account.sides["candidate"]
            own = [note for note in one.account.notes if note not in shared]
            account.notes += [replace(note, text=f"{one.called}: {note.text}") for note in own]
        return account

    @property
    def title(self) -> str:
        return f"{len(self.candidates)} candidates against the old model"

    @property
    def footer(self) -> str:
        return self.candidates[0].footer

    @cached_property
    def sections(self) -> Sequence[Section]:
        return Candidates(self), CandidateDetails(self), WhatWasRead(self.account, self.candidates[0].left_out)

    def write(self, folder: Path) -> None:
        super().write(folder)
        for one in self.candidates:
            (folder / one.page_name).write_text(one.to_html(), encoding="utf-8", errors="replace")


def _at(gate: Gate) -> str:
    return f", {gate.where}" if gate.where else ""
