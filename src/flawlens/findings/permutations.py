"""The permutation tests: for each question, what is shuffled and which rules are searched."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from flawlens.findings.rules import Column, Columns, Rule, RuleKind, likelihood_ratio, select
from flawlens.runtime.arrays import Array, starts
from flawlens.statistics import shuffles

ONE_FEATURE = (RuleKind.THRESHOLD, RuleKind.CATEGORY, RuleKind.BAND)  #: the kinds of rule that need only one column

_FAILURE_WEIGHT = 8  # the scan adds whole numbers, so outcomes that are fractions are counted in eighths


class Design(StrEnum):
    """What a test shuffles. The values are those of summary.json."""

    ACROSS_GROUPS = "across groups"
    WITHIN_GROUPS = "within groups"
    CROWDING = "crowding"
    SWAPPING = "swapping the models"
    AGAINST_DECOYS = "against decoys"


@dataclass(frozen=True, kw_only=True)
class PermutationTest:
    """One way to test a table: the rules to search, the outcome, and that outcome's shuffles."""

    design: Design
    columns: Columns
    kinds: tuple[RuleKind, ...] = tuple(RuleKind)
    observed: Array  #: whole-number weights, `scale` for a failure
    shuffled: Callable[[int, int], Array]  #: so many shuffles of them, from a seed
    scale: int = 1
    group: Array  #: what moves as a whole in a shuffle
    total: int | None = None  #: see `Family.scan`

    @property
    def outcome(self) -> Array:
        return self.observed / self.scale

    def score(self, rule: Rule) -> float:
        """A rule's score, as the scan gives it."""
        inside = select(rule, self.columns)
        total = self.outcome.sum() if self.total is None else self.total
        return float(likelihood_ratio(self.outcome[inside].sum(), inside.sum(), total, len(inside)))


def across_groups(columns: Columns, failed: Array, group: Array, unit: Array) -> PermutationTest:
    """The main test: whole groups exchange their outcomes."""
    shuffler = shuffles.between_groups(group, unit)
    return PermutationTest(
        design=Design.ACROSS_GROUPS,
        columns=columns,
        observed=failed,
        shuffled=lambda number, seed: shuffler.deal(failed, number, seed),
        group=group,
    )


def within_groups(columns: Columns, failed: Array, group: Array, unit: Array) -> PermutationTest:
    """For a few large lots: images move inside their lot, and count against the lot's own rate."""
    shuffler = shuffles.within_groups(group, unit)
    group_rate = np.bincount(group, failed) / np.maximum(np.bincount(group), 1)
    excess = group_rate[group] - failed.mean()
    # Rounding the running sum, not each row, keeps the errors from adding up.
    offset = np.diff(np.rint(np.cumsum(_FAILURE_WEIGHT * excess)), prepend=0).astype(np.int8)

    def weigh(outcome: Array) -> Array:
        return np.asarray(_FAILURE_WEIGHT * outcome.astype(np.int8) - offset)

    return PermutationTest(
        design=Design.WITHIN_GROUPS,
        columns=columns,
        observed=weigh(failed),
        shuffled=lambda number, seed: weigh(shuffler.deal(failed, number, seed)),
        scale=_FAILURE_WEIGHT,
        group=unit,
    )


def crowding(name: str, column: Column, failed: Array, group: Array, unit: Array) -> PermutationTest:
    """For a column that follows the size of groups, which exchanges by size would hide: one rate per image.

    Where the column changes inside an image, each run of one value is a cell with a rate of its own.
    """
    edges = starts(group, unit, np.nan_to_num(column.values, nan=-np.inf))
    first_rows = edges[:-1]
    cell_sizes = np.diff(edges)
    cell = np.repeat(np.arange(len(cell_sizes)), cell_sizes)
    shuffler = shuffles.between_groups(group, cell, by_units=True)

    def weigh(outcome: Array) -> Array:
        return np.asarray(np.rint(_FAILURE_WEIGHT * np.bincount(cell, outcome) / cell_sizes))

    def shuffled(number: int, seed: int) -> Array:
        return np.array([weigh(outcome).astype(np.int8) for outcome in shuffler.deal(failed, number, seed)])

    return PermutationTest(
        design=Design.CROWDING,
        columns={name: column.take(first_rows)},
        kinds=(RuleKind.THRESHOLD,),
        observed=weigh(failed),
        shuffled=shuffled,
        scale=_FAILURE_WEIGHT,
        group=group[first_rows],
    )


def swapping(columns: Columns, worse: Array, better: Array, group: Array) -> PermutationTest:
    """For two models: in a shuffle each group keeps them or swaps them, which makes its gains its losses."""

    def shuffled(number: int, seed: int) -> Array:
        swaps = np.random.default_rng(seed).integers(2, size=(number, group.max() + 1), dtype=bool)
        return np.where(swaps[:, group], better, worse)

    # Gains elsewhere must not make a small loss look significant, so all outcomes share one total.
    total = min(int(worse.sum() + better.sum()), len(worse) - 1)
    return PermutationTest(
        design=Design.SWAPPING, columns=columns, observed=worse, shuffled=shuffled, group=group, total=total
    )


def against_decoys(columns: Columns, real: Array, group: Array) -> PermutationTest:
    """For rows that each have a decoy: in a shuffle each group keeps the two or swaps them."""
    test = swapping(columns, real, ~real, group)
    return replace(test, design=Design.AGAINST_DECOYS, kinds=ONE_FEATURE, total=None)
