"""Whether a new model is worse than the old: on a count, or on a slice, at 5% for all of them together."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from flawlens.findings import search, significance
from flawlens.findings.rules import Columns, Rule, select
from flawlens.findings.search import ALPHA, LEAST_ODDS_RATIO, Association, Problem, Search
from flawlens.gate import Check, Status
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, odds_ratio, rate
from flawlens.statistics.paired import Change, Direction, Paired, changes
from flawlens.words import at_most, count, listing

#: The shares of the 5% chance that the gate fails a model that is just as good.
COUNTS_SHARE, SLICES_SHARE = 0.7, 0.2
#: Where every slice loses alike, the share of a 5% chance that one is still singled out.
_UNEVEN_SHARE = 0.5
_FEWEST_PARTS, _FEWEST_GROUPS = 20, 8
#: A loss of this share of what the old model got right does not pass for want of a test: overall, and in a class.
_LARGE_LOSS, _LARGE_CLASS_LOSS = 0.1, 0.5
_NOTABLE_LOSS = 0.02  # the same overall, where it would be significant if the rows were independent


class Measure(StrEnum):
    """What is counted. The values are the keys of summary.json."""

    ESCAPES = "escapes_without_luck"
    FALSE_REJECTS = "false_rejects"
    MISSED = "missed"
    NOT_CORRECT = "not_correct"
    FALSE_ALARMS = "false_alarms"


_WORDS = {
    Measure.ESCAPES: "escapes without luck",
    Measure.FALSE_REJECTS: "false rejects",
    Measure.MISSED: "misses",
    Measure.NOT_CORRECT: "defects missed or wrongly named",
    Measure.FALSE_ALARMS: "false alarms",
}


class Count(NamedTuple):
    """A measure, over all classes or in one."""

    measure: Measure
    label: str | None = None

    def __str__(self) -> str:
        return _WORDS[self.measure] + ("" if self.label is None else f" in class {self.label}")


@dataclass(frozen=True, kw_only=True)
class Regression:
    changes: dict[Count, Change]
    slices: Search
    groups: int  #: those in which either model finds a defect

    def going(self, direction: Direction) -> list[Count]:
        """The counts with this verdict. A class is named once."""
        found = [name for name, change in self.changes.items() if change.verdict is direction]
        named = {name.label for name in found if name.measure is Measure.MISSED}
        return [name for name in found if name.measure is not Measure.NOT_CORRECT or name.label not in named]

    @property
    def worse(self) -> bool:
        return bool(self.slices.associations or self.going(Direction.WORSE))

    def of(self, measure: Measure) -> dict[str, Change]:
        """A measure's change in each class."""
        return {label: change for (own, label), change in self.changes.items() if own is measure and label is not None}

    @property
    def overall(self) -> dict[str, Change]:
        return {str(measure): change for (measure, label), change in self.changes.items() if label is None}

    def checks(self, slices: list[str]) -> Iterator[Check]:
        """What --fail-on-regression requires: no loss that is significant, and data that could have shown one.

        `slices` holds the words for the slices that were found.
        """
        if self.worse:
            worse = [self._moved(name) for name in self.going(Direction.WORSE)]
            yield Check("regression", Status.FAILED, f"The new model is worse on {listing(worse or slices)}.")
            return
        escapes = self.changes[Count(Measure.ESCAPES)]
        still = f" Up to {at_most(escapes.high)} of bad parts more could still escape." if escapes.high > 0 else ""
        yield Check("regression", Status.PASSED, f"No loss is significant.{still}")
        if large := [self._moved(name) for name in large_losses(self.changes)]:
            text = f"The new model loses much on {listing(large)}, and this data cannot show that to be chance."
            yield Check("large_loss", Status.UNPROVEN, text)
        if escapes.rows < _FEWEST_PARTS or self.groups < _FEWEST_GROUPS:
            text = (
                f"There are {count(escapes.rows, 'bad part')}, and defects are found in {count(self.groups, 'group')}. "
                f"It takes {_FEWEST_PARTS} parts and {_FEWEST_GROUPS} groups for even a gross loss to show."
            )
            yield Check("data", Status.UNPROVEN, text)

    def _moved(self, name: Count) -> str:
        return f"{name} ({self.changes[name].old:,} to {self.changes[name].new:,})"


def large_losses(changes: Mapping[Count, Change]) -> list[Count]:
    """The losses that are too large to pass, whether or not there are groups enough to test them."""
    large = []
    for name, change in changes.items():
        lost, right_before = change.new - change.old, change.rows - change.old
        if name.measure is Measure.FALSE_ALARMS or lost < 2 or change.worse < 3 * change.better:
            continue
        if name.label is None:
            plain_by_rows = lost >= 3 * math.sqrt(change.worse + change.better)
            is_large = lost >= right_before * (_NOTABLE_LOSS if plain_by_rows else _LARGE_LOSS)
        else:
            chance = _chance_of_loss(change, changes[Count(name.measure)]) * len(changes)
            is_large = lost >= right_before * _LARGE_CLASS_LOSS and chance <= ALPHA
        if is_large:
            large.append(name)
    return large


def _chance_of_loss(own: Change, overall: Change) -> float:
    """A bound on the chance that a class loses so many, if it loses as often as the other classes do."""
    right_before = own.rows - own.old
    rate = (overall.worse - own.worse + 1) / (overall.rows - overall.old - right_before + 1)
    ways = math.lgamma(right_before + 1) - math.lgamma(own.worse + 1) - math.lgamma(right_before - own.worse + 1)
    return math.exp(min(0.0, ways + own.worse * math.log(rate)))


def count_changes(counts: Mapping[Count, Paired], seed: int) -> dict[Count, Change]:
    return changes({name: paired for name, paired in counts.items() if len(paired.group)}, ALPHA * COUNTS_SHARE, seed)


def examine(counts: Mapping[Count, Paired], defects: Problem, seed: int, workers: int) -> Regression:
    """`defects` has the columns of the rows that `counts` holds for the misses."""
    old, new, group = counts[Count(Measure.MISSED)]
    return Regression(
        changes=count_changes(counts, seed),
        slices=_slices(defects, old, new, seed, workers),
        groups=len(np.unique(group[~(old & new)])),
    )


def _slices(defects: Problem, old: Array, new: Array, seed: int, workers: int) -> Search:
    """Among the defects that the old model finds, the slices where the new one misses more than in the rest.

    Borderline defects change often in both directions, and that is no loss. So a slice must also pass a search in
    which random groups swap the two models.
    """
    either = defects.take(changeable := ~(old & new))
    lost, fixed = (new & ~old)[changeable], (old & ~new)[changeable]

    @cache
    def swaps() -> significance.NullDistribution | None:
        trial = significance.swapping(either.columns, lost, fixed, either.group)
        return significance.judge(trial, ALPHA * SLICES_SHARE, np.random.default_rng(seed), workers, every_pair=True)

    def control(rule: Rule) -> dict[str, float]:
        verdict, inside = swaps(), select(rule, either.columns)
        net_loss = lost[inside].sum() > fixed[inside].sum()
        p_value = verdict.p_value_of(rule) / SLICES_SHARE if verdict and net_loss else 1.0
        return {condition.feature: p_value for condition in rule}

    problem = replace(defects, target="newly_missed", failed=new, control=control).take(~old)
    return search.search(problem, _UNEVEN_SHARE, seed, workers)


@dataclass(frozen=True)
class Fate:
    """What became of one of the old model's findings."""

    status: str  #: gone, weaker, remains or unclear
    inside: Rate
    outside: Rate

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "candidate_inside": self.inside.to_dict(),
            "candidate_outside": self.outside.to_dict(),
        }


def fate(finding: Association, columns: Columns, failed: Array, group: Array) -> Fate:
    """Apply an old rule to the new model's rows.

    It is gone when the slice's rate is clearly lower than it was and no longer stands out from the rest.
    """
    inside = select(finding.conditions, columns)
    within, outside = (rate(failed[rows], group[rows]) for rows in (inside, ~inside))
    if not within.rows:  # the new model makes no such predictions, or finds no such defects
        return Fate("gone" if finding.target == "false_alarm" else "unclear", within, outside)
    low = odds_ratio(failed, inside, group, np.zeros_like(group))[1]
    if within.high < finding.inside.value:
        return Fate("weaker" if low > 1 else "gone", within, outside)
    remains = low > LEAST_ODDS_RATIO or within.value >= finding.inside.low
    return Fate("remains" if remains else "unclear", within, outside)
