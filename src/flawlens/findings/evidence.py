"""What a reader needs to judge a finding: its words, the failure rate along its features, and examples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from flawlens.findings import advice, rule_wording, wording
from flawlens.findings.association import Association
from flawlens.findings.examples import examples
from flawlens.findings.profiles import Profile, profiles
from flawlens.findings.search import Search
from flawlens.findings.terms import Terms
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Finding(Association):
    """A condition under which failures are more common, and which passed the test. It prints as its sentence.

    Attributes
    ----------
    target
        The kind of failure, such as `missed`.
    conditions
        One or two, each with a `feature`, an `op` and a `value`.
    rows, failures
        How many rows meet the conditions, and how many of those fail.
    p_value
        It allows for every rule and target tried, so 0.05 is the limit for all.
    inside, outside
        The failure rates, with their intervals, of those rows and of the rest.
    text, remarks, advice
        The finding in words, what qualifies it, and what to do.
    commands
        Each writes a changed copy of the training set, to retrain on. Its place is in capitals if it is not known.
    rivals
        Other features that win on resamples, or at a nearby threshold.
    """

    terms: Terms
    overall: Rate
    failed_rows: Array  #: true for the searched rows that it covers and that fail
    text: str
    remarks: list[str]
    advice: list[str]
    commands: list[str]
    profiles: list[Profile]
    examples: list[tuple[int, int]]  #: rows of failures, each with a similar success

    @property
    def rows(self) -> int:
        return self.inside.rows

    @property
    def failures(self) -> int:
        return self.inside.events

    @property
    def subject(self) -> str:
        """The rows that it covers, in words."""
        return rule_wording.subject(self.conditions, self.terms, self.broad)

    def to_dict(self) -> dict[str, Any]:
        words = {"text": self.text, "remarks": self.remarks, "advice": self.advice, "commands": self.commands}
        return super().to_dict() | words

    def __repr__(self) -> str:
        return self.text


def findings(
    search: Search, terms: Terms, rows: pl.DataFrame | None = None, *, command: Callable[[str], str] | None = None
) -> list[Finding]:
    """Put each association into words. `rows` is the searched table, where it has the columns of `explain`.

    `command` gives the command line for a step of `prepare`.
    """
    problem = search.problem

    def finding(found: Association) -> Finding:
        failed_rows = found.selected & problem.failed
        return Finding(
            **vars(found),
            terms=terms,
            overall=search.overall,
            failed_rows=failed_rows,
            text=wording.headline(found, terms),
            remarks=wording.remarks(found, terms),
            advice=advice.advise(found, terms, None if rows is None else rows.filter(failed_rows)),
            commands=[command(step) for step in advice.image_steps(found, terms)] if command else [],
            profiles=profiles(problem, found, terms),
            examples=[] if rows is None else examples(problem, found, rows["outcome"].to_numpy()),
        )

    return [finding(found) for found in search.associations]
