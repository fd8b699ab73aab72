"""What a search is given: a table, the outcome to explain, and how its rows hang together."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from flawlens.findings.rules import FEWEST_IN_CATEGORY, Columns, Rule, score, select
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, rate
from flawlens.statistics.runs import surviving_share
from flawlens.tables.columns import FEWEST_ROWS

ALPHA = 0.05  #: how often a report on data with no pattern may hold a finding
LEAST_ODDS_RATIO = 1.5  #: a weaker rule does not matter, however significant


@dataclass(frozen=True, kw_only=True)
class Problem:
    """A table and a column to explain. Groups, and the units (images) inside them, are numbered from 0."""

    target: str
    columns: Columns
    failed: Array
    group: Array
    unit: Array
    #: Orders in which neighbouring groups may be alike without anyone saying so: each gives every row a place.
    sequences: tuple[Array, ...] = ()
    obscurity: Mapping[str, int] = field(default_factory=dict)  #: for each column, from `rivals.PLAIN` up
    nearby: Mapping[str, Array] = field(default_factory=dict)  #: `failed` at other thresholds, by their words
    #: A second test that a rule must pass. It gives a p-value for each feature that it speaks for.
    control: Callable[[Rule], Mapping[str, float]] | None = None

    def take(self, rows: Array) -> "Problem":
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            failed=self.failed[rows],
            group=self.group[rows],
            unit=self.unit[rows],
            sequences=tuple(places[rows] for places in self.sequences),
            nearby={where: failed[rows] for where, failed in self.nearby.items()},
        )

    def without(self, features: Collection[str]) -> "Problem":
        return replace(self, columns={name: column for name, column in self.columns.items() if name not in features})

    def score(self, rule: Rule) -> float:
        return score(rule, self.columns, self.failed)

    def failure_rate(self, rows: Array) -> Rate:
        return rate(self.failed[rows], self.group[rows])

    def beyond_runs(self, rule: Rule) -> float:
        """The share of a rule's score that runs cannot account for. Beside one category, all the high ones count."""
        inside = select(rule, self.columns)
        in_high_category = np.zeros_like(inside)
        for condition in rule:
            column = self.columns[condition.feature]
            if column.levels:
                excess_failures = np.bincount(column.codes, self.failed - self.failed.mean())
                in_high_category |= excess_failures[column.codes] > 0
        shares = [
            surviving_share(self.failed, inside, in_high_category, self.group, places) for places in self.sequences
        ]
        return min(shares, default=1.0)

    def control_p_values(self, rule: Rule) -> Mapping[str, float]:
        return self.control(rule) if self.control else {}

    def refused(self, rule: Rule) -> set[str]:
        """The features on which the control does not bear a rule out."""
        return {name for name, p_value in self.control_p_values(rule).items() if p_value > ALPHA}


def testable(failed: Array) -> bool:
    """Whether an outcome has enough failures and successes for any rule to pass."""
    return bool(len(failed) > FEWEST_ROWS and FEWEST_IN_CATEGORY <= failed.sum() < len(failed))
