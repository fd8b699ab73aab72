"""A rule that passed, with the counts and rates that back it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from flawlens.findings.choice_of_rule import Proposal
from flawlens.findings.lookalikes import lookalikes
from flawlens.findings.permutations import Design
from flawlens.findings.problem import Problem
from flawlens.findings.rivals import Rival
from flawlens.findings.rules import Columns, Condition, Rule, select, written
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate

_MOST_LOOKALIKES = 4
_END_OF_COLUMN = 0.4  # the share of the rows that counts as one end of a column


@dataclass(frozen=True, kw_only=True)
class Association:
    """A rule with its evidence. It is an association, not a proven cause."""

    target: str
    conditions: Rule
    inside: Rate  #: all rows that meet the conditions
    added: Rate  #: those of them that no earlier finding covers
    outside: Rate  #: the rows that neither this nor an earlier finding covers
    groups: int  #: how many groups hold its failures
    share: float  #: of all failures
    odds_ratio: tuple[float, float, float]
    p_value: float  #: corrected for the whole search, so that 0.05 is the limit for every finding
    test: Design
    first: bool  #: no earlier finding was set aside, so `outside` is all other rows
    broad: tuple[str, ...]  #: features in which its typical row does not stand out, and which earn no adjective
    goes_with: tuple[Condition, ...]
    rivals: tuple[Rival, ...]  #: other features that win on resamples, or at a nearby threshold
    selected: Array = field(repr=False, compare=False)
    compared: Array = field(repr=False, compare=False)  #: the rows of `outside`
    steps: tuple["Association", ...] = ()  #: looser thresholds, within which failures are still more common

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "conditions": [asdict(condition) for condition in self.conditions],
            "rows": self.inside.rows,
            "failures": self.inside.events,
            "p_value": self.p_value,
            "inside": self.inside.to_dict(),
            "added": self.added.to_dict(),
            "outside": self.outside.to_dict(),
            "groups": self.groups,
            "share_of_failures": self.share,
            "odds_ratio": dict(zip(("value", "low", "high"), self.odds_ratio, strict=True)),
            "test": self.test.value,
            "goes_with": [asdict(condition) for condition in self.goes_with],
            "rivals": [asdict(rival) for rival in self.rivals],
            "steps": [step.to_dict() for step in self.steps],
        }


def describe(proposal: Proposal, problem: Problem, uncovered: Array) -> Association:
    """Count a rule's rows in the whole table. `uncovered` lists the rows that no earlier finding covers."""
    rule = proposal.rule
    selected = select(rule, problem.columns)
    inside = problem.failure_rate(selected)
    outside_rows = uncovered[~selected[uncovered]]
    alike = lookalikes(rule, problem.columns)[:_MOST_LOOKALIKES]
    return Association(
        target=problem.target,
        conditions=written(rule, problem.columns),
        inside=inside,
        added=problem.failure_rate(uncovered[selected[uncovered]]),
        outside=problem.failure_rate(outside_rows),
        groups=len(np.unique(problem.group[selected & problem.failed])),
        share=inside.events / int(problem.failed.sum()),
        odds_ratio=proposal.odds_ratio,
        p_value=round(proposal.p_value, 4),
        test=proposal.design,
        broad=tuple(condition.feature for condition in rule if not _extreme(condition, selected, problem.columns)),
        first=len(uncovered) == len(selected),
        goes_with=written(tuple(alike), problem.columns),
        rivals=proposal.rivals,
        selected=selected,
        compared=np.isin(np.arange(len(selected)), outside_rows),
    )


def _extreme(condition: Condition, selected: Array, columns: Columns) -> bool:
    """Whether a rule's median row lies well towards the end of a column that its condition selects."""
    if condition.op == "==":
        return False
    median = float(np.median(columns[condition.feature].values[selected]))
    beyond_median = replace(condition, value=median).holds(columns)
    return bool(beyond_median.mean() <= _END_OF_COLUMN)
