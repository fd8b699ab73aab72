"""The one search for causes: choose the candidates, drop the leaks, share the 5% among the targets, and test."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from flawlens.findings import candidates, evidence, wording
from flawlens.findings.evidence import Finding
from flawlens.findings.problem import Problem, testable
from flawlens.findings.search import Search, search
from flawlens.findings.terms import Terms
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import each


@dataclass(frozen=True, kw_only=True)
class Target:
    """One kind of failure, the rows that could have it, and the columns that may explain it."""

    name: str
    terms: Terms
    rows: pl.DataFrame
    failed: Array
    candidates: Sequence[str]
    #: Candidates that are known to come before the outcome. Any other that equals it is taken for a copy of it.
    vouched_for: Collection[str] = ()
    group: Array
    unit: Array
    sequences: tuple[Array, ...] = ()
    obscurity: Mapping[str, int] = field(default_factory=dict)
    nearby: Mapping[str, Array] = field(default_factory=dict)
    of_detector: bool = False  #: its rows have all the columns of `explain`, which advice and examples draw on
    main: bool = False  #: it gets half of the 5%, however many others there are
    #: Adds a second test to the problem, given the target's share of the 5%.
    controlled: Callable[[Problem, float], Problem] | None = None

    def problem(self) -> tuple[Problem, list[str]]:
        """What to search, and the candidates that were left out as copies of the outcome."""
        usable = {name: candidates.to_column(self.rows[name]) for name in self.candidates}
        columns = {name: column for name, column in usable.items() if column and self.rows[name].n_unique() > 1}
        copies = [
            name
            for name, column in columns.items()
            if name not in self.vouched_for and candidates.mirrors(column, self.failed)
        ]
        problem = Problem(
            target=self.name,
            columns={name: column for name, column in columns.items() if name not in copies},
            failed=self.failed,
            group=self.group,
            unit=self.unit,
            sequences=self.sequences,
            obscurity=self.obscurity,
            nearby=self.nearby,
        )
        return problem, copies


@dataclass(frozen=True, kw_only=True)
class Causes:
    """What a search found, and what it could have shown where it found nothing."""

    findings: list[Finding] = field(default_factory=list)  #: strongest first
    searches: dict[str, Search] = field(default_factory=dict)  #: by target
    terms: dict[str, Terms] = field(default_factory=dict)  #: by target
    left_out: dict[str, str] = field(default_factory=dict)  #: the columns that were no candidates, each with why

    def reach(self, target: str) -> str:
        """How large a pattern this data could have shown, in words."""
        return wording.reach(self.searches[target], self.terms[target])

    @property
    def unexplained(self) -> dict[str, str]:
        """The title and the reach of each target that has failures but no finding."""
        return {
            self.terms[target].title: self.reach(target)
            for target, searched in self.searches.items()
            if searched.overall.events and not searched.associations
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "findings": [finding.to_dict() for finding in self.findings],
            "targets": {target: searched.to_dict() for target, searched in self.searches.items()},
        }


def find_causes(
    targets: Sequence[Target],
    account: Account,
    *,
    left_out: Mapping[str, str],
    seed: int,
    threads: int,
    budget: float = 1.0,
    command: Callable[[str], str] | None = None,
) -> Causes:
    """Search every target, so that data with no pattern gives a finding in at most `budget` times 5% of runs.

    `left_out` holds what the caller has ruled out already. `command` gives the command line for a step of `prepare`.
    """
    left_out = dict(left_out)
    problems = {}
    for target in targets:
        problems[target.name], copies = target.problem()
        for name in copies:
            left_out[name] = "it is the target under another name"
            account.add(
                f"{name} matches {target.name} row for row: a copy of it, or else its whole cause.", warning=True
            )
    shares = _shares(targets)

    def tested(target: Target) -> Search:
        problem = problems[target.name]
        share = budget * shares[target.name]
        if target.controlled and testable(target.failed):
            problem = target.controlled(problem, share)
        return search(problem, share, seed, threads)

    searches = dict(zip(problems, each(tested, targets, threads, "Testing patterns"), strict=True))
    findings = []
    for target in targets:
        rows = target.rows if target.of_detector else None
        findings += evidence.findings(searches[target.name], target.terms, rows, command=command)
    return Causes(
        findings=sorted(findings, key=lambda finding: finding.p_value),
        searches=searches,
        terms={target.name: target.terms for target in targets},
        left_out=left_out,
    )


def _shares(targets: Sequence[Target]) -> dict[str, float]:
    """Each target's share of the chance of a false finding. One that cannot be tested takes none from the others."""
    others = sum(testable(target.failed) for target in targets if not target.main)
    rest = 0.5 if any(target.main for target in targets) else 1.0
    return {target.name: 0.5 if target.main else rest / max(others, 1) for target in targets}
