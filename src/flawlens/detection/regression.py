"""Whether a new model is worse than the old: on a count, or on a slice, at 5% for all of them together."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from flawlens.detection.paired_counts import Count, Counts, Metric
from flawlens.findings import permutations, search, significance
from flawlens.findings.problem import ALPHA, Problem
from flawlens.findings.rules import Rule, select
from flawlens.findings.search import Search
from flawlens.gate import Check, Status
from flawlens.statistics.paired import Change, Direction, Paired, changes
from flawlens.words import at_most, count, listing

# The shares of the 5% risk that the gate fails a model that is just as good.
_COUNTS_SHARE = 0.7
_SLICES_SHARE = 0.2
_UNEVEN_SHARE = 0.5  # where every slice loses alike, the share of a 5% risk that one is still singled out

#: Candidates share the risk equally. Among more than these, no slice could be rare enough in 999 shuffles.
MOST_CANDIDATES = 10

# With less data, even a gross loss would not show.
_FEWEST_PARTS = 20
_FEWEST_GROUPS = 8

# A loss of this share of what the old model got right does not pass for want of a test.
_LARGE_LOSS = 0.1
_LARGE_CLASS_LOSS = 0.5
_NOTABLE_LOSS = 0.02  # overall, where it would be significant if the rows were independent
_STANDARD_ERRORS = 3  # for that significance
_LOSSES_PER_GAIN = 3  # with fewer, it is borderline defects that change in both directions


@dataclass(frozen=True, kw_only=True)
class Regression:
    changes: dict[Count, Change]
    slices: Search
    groups: int  #: those in which either model finds a defect
    candidates: int = 1  #: the new models that share the risk

    def going(self, direction: Direction) -> list[Count]:
        """The counts with this verdict. A class is named once."""
        found = [name for name, change in self.changes.items() if change.verdict is direction]
        named = {name.label for name in found if name.metric is Metric.MISSED}
        return [name for name in found if name.metric is not Metric.NOT_CORRECT or name.label not in named]

    @property
    def worse(self) -> bool:
        return bool(self.slices.associations or self.going(Direction.WORSE))

    @property
    def worse_alone(self) -> list[Count]:
        """The counts that would be worse if this were the only candidate."""
        return [name for name, change in self.changes.items() if change.p_worse <= ALPHA * _COUNTS_SHARE]

    def by_class(self, metric: Metric) -> dict[str, Change]:
        return {
            name.label: change
            for name, change in self.changes.items()
            if name.metric is metric and name.label is not None
        }

    @property
    def overall(self) -> dict[str, Change]:
        return {name.metric.value: change for name, change in self.changes.items() if name.label is None}

    def checks(self, slices: list[str]) -> Iterator[Check]:
        """What --fail-on-regression requires: no loss that is significant, and data that could have shown one.

        `slices` holds the words for the slices that were found.
        """
        if self.worse:
            worse = [self._moved(name) for name in self.going(Direction.WORSE)]
            yield Check("regression", Status.FAILED, f"The new model is worse on {listing(worse or slices)}.")
            return
        escapes = self.changes[Count(Metric.ESCAPES)]
        still = f" Up to {at_most(escapes.high)} of bad parts more could still escape." if escapes.high > 0 else ""
        yield Check("regression", Status.PASSED, f"No loss is significant.{still}")
        large = large_losses(self.changes)
        if large:
            moves = listing(f"{name} ({self._counts(name)} of {self.changes[name].rows:,})" for name in large)
            kinds = dict.fromkeys("good" if name.metric is Metric.FALSE_REJECTS else "bad" for name in large)
            text = (
                f"The new model may be much worse on {moves}. That could be chance, but is too large to pass: "
                f"compare again on more {listing(kinds)} parts, from more groups."
            )
            yield Check("large_loss", Status.UNPROVEN, text)
        if escapes.rows < _FEWEST_PARTS or self.groups < _FEWEST_GROUPS:
            text = (
                f"There are {count(escapes.rows, 'bad part')}, and defects are found in {count(self.groups, 'group')}. "
                f"It takes {_FEWEST_PARTS} parts and {_FEWEST_GROUPS} groups for even a gross loss to show."
            )
            yield Check("data", Status.UNPROVEN, text)

    def _moved(self, name: Count) -> str:
        return f"{name} ({self._counts(name)})"

    def _counts(self, name: Count) -> str:
        return f"{self.changes[name].old:,} to {self.changes[name].new:,}"


def examine(counts: Counts, defects: Problem, seed: int, workers: int, candidates: int = 1) -> Regression:
    """`defects` has the columns of the rows that `counts` holds for the misses."""
    missed = counts[Count(Metric.MISSED)]
    found_by_either = ~(missed.old & missed.new)
    return Regression(
        changes=count_changes(counts, seed, candidates),
        slices=_slices(defects, missed, _SLICES_SHARE / candidates, seed, workers),
        candidates=candidates,
        groups=len(np.unique(missed.group[found_by_either])),
    )


def count_changes(counts: Counts, seed: int, candidates: int = 1) -> dict[Count, Change]:
    with_rows = {name: paired for name, paired in counts.items() if len(paired.group)}
    return changes(with_rows, ALPHA * _COUNTS_SHARE / candidates, seed, draws=candidates)


def large_losses(changes: Mapping[Count, Change]) -> list[Count]:
    """The losses that are too large to pass, whether or not there are groups enough to test them."""
    return [name for name in changes if _is_large_loss(name, changes)]


def _is_large_loss(name: Count, changes: Mapping[Count, Change]) -> bool:
    change = changes[name]
    lost = change.new - change.old
    right_before = change.rows - change.old
    if name.metric is Metric.FALSE_ALARMS or lost < 2 or change.worse < _LOSSES_PER_GAIN * change.better:
        return False
    if name.label is None:
        significant_by_rows = lost >= _STANDARD_ERRORS * math.sqrt(change.worse + change.better)
        return lost >= right_before * (_NOTABLE_LOSS if significant_by_rows else _LARGE_LOSS)
    p_value = _class_p_value(change, changes[Count(name.metric)])
    return lost >= right_before * _LARGE_CLASS_LOSS and p_value * len(changes) <= ALPHA


def _class_p_value(of_class: Change, overall: Change) -> float:
    """A bound on the probability that a class loses so many, if it loses as often as the other classes do."""
    right_before = of_class.rows - of_class.old
    lost = of_class.worse
    others_rate = (overall.worse - lost + 1) / (overall.rows - overall.old - right_before + 1)
    log_ways = math.lgamma(right_before + 1) - math.lgamma(lost + 1) - math.lgamma(right_before - lost + 1)
    return math.exp(min(0.0, log_ways + lost * math.log(others_rate)))


def _slices(defects: Problem, missed: Paired, share: float, seed: int, workers: int) -> Search:
    """Among the defects that the old model finds, the slices where the new one misses more than in the rest.

    Borderline defects change often in both directions, and that is no loss. So a slice must also pass a search in
    which random groups swap the two models.
    """
    found_by_either = ~(missed.old & missed.new)
    either = defects.take(found_by_either)
    lost = (missed.new & ~missed.old)[found_by_either]
    fixed = (missed.old & ~missed.new)[found_by_either]

    @cache
    def swaps() -> significance.NullDistribution | None:
        test = permutations.swapping(either.columns, lost, fixed, either.group)
        return significance.judge(test, ALPHA * share, np.random.default_rng(seed), workers, every_pair=True)

    def control(rule: Rule) -> dict[str, float]:
        null = swaps()
        inside = select(rule, either.columns)
        net_loss = lost[inside].sum() > fixed[inside].sum()
        p_value = null.p_value_of(rule) / share if null and net_loss else 1.0
        return {condition.feature: p_value for condition in rule}

    problem = replace(defects, target="newly_missed", failed=missed.new, control=control).take(~missed.old)
    return search.search(problem, _UNEVEN_SHARE, seed, workers)
