"""Two models on the same rows: the changes in several counts, tested together and by whole groups.

If the models are equally good, swapping them in any group is as likely as not, and turns that group's losses
into gains. So each count is judged against its totals under random swaps. All counts share the swaps, so that
counts which tell the same story, such as misses and escapes, do not pay twice for being tested.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

import numpy as np

from flawlens.runtime.arrays import Array

K = TypeVar("K")

_MOST_TO_ENUMERATE = 13  # groups; beyond that, as many swaps are drawn at random
_UNSEEN_GROUPS = 3  # the rule of three: so many groups could have changed where none was seen to


class Paired(NamedTuple):
    """Each row's number of failures under the old model and the new, and its group."""

    old: Array
    new: Array
    group: Array


class Direction(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    SAME = "no change"
    UNCLEAR = "no clear change"
    WORSE_UNTESTED = "worse, on too few groups to test"
    BETTER_UNTESTED = "better, on too few groups to test"


@dataclass(frozen=True, kw_only=True)
class Change:
    """A count of failures under an old and a new model. The change is new less old, per row.

    The interval excludes 0 exactly when the verdict is worse or better.
    """

    rows: int
    old: int
    new: int
    worse: int  #: failures that are new
    better: int  #: failures that are gone
    groups: int  #: groups whose count changed
    low: float
    high: float
    p_worse: float  #: allowing for the other counts, as `p_better` does
    p_better: float
    alpha: float  #: the p-value at or under which a change counts
    verdict: Direction

    @property
    def value(self) -> float:
        return (self.new - self.old) / self.rows if self.rows else 0.0

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"change": self.value}


def changes(counts: Mapping[K, Paired], alpha: float, seed: int = 0) -> dict[K, Change]:
    """Equally good models get a verdict of worse on any of the counts with a chance of at most `alpha`."""
    groups = 1 + max(int(each.group.max(initial=0)) for each in counts.values())
    losses = np.array([np.bincount(each.group, _difference(each), groups) for each in counts.values()])
    totals = np.sort(swapped := _swapped_totals(losses[:, losses.any(axis=0)], seed), axis=1)

    def reached(at: int, total: Array) -> Array:
        """How many swaps bring a count to such a total or more."""
        return np.asarray(totals.shape[1] - np.searchsorted(totals[at], total))

    rarest = np.sort(np.min([reached(at, own) for at, own in enumerate(swapped)], axis=0))

    def p_value(at: int, total: Array) -> Array:
        """The share of swaps in which some count is as extreme as this total."""
        return np.asarray(np.searchsorted(rarest, reached(at, total), "right") / len(rarest))

    result = {}
    for at, (name, paired) in enumerate(counts.items()):
        total = losses[at].sum()
        by_chance = float(totals[at][p_value(at, totals[at]) > alpha].max())
        p_values = float(p_value(at, total)), float(p_value(at, -total))
        result[name] = _change(paired, losses[at], by_chance, p_values, alpha)
    return result


def change(old: Array, new: Array, group: Array, alpha: float = 0.025, seed: int = 0) -> Change:
    """The same for one count alone."""
    return changes({"": Paired(old, new, group)}, alpha, seed)[""]


def _difference(paired: Paired) -> Array:
    return paired.new.astype(np.int64) - paired.old


def _swapped_totals(losses: Array, seed: int) -> Array:
    """Each count's total under each way to swap groups. Swapping none and swapping all are among them."""
    groups, swaps = losses.shape[1], 2 ** (_MOST_TO_ENUMERATE - 1)
    if groups <= _MOST_TO_ENUMERATE:
        swapped = (np.arange(2**groups) >> np.arange(groups)[:, None]) & 1
        return np.asarray(losses @ (1 - 2 * swapped))
    rng, totals = np.random.default_rng(seed), np.zeros((len(losses), swaps))
    for some in np.array_split(losses.astype(np.float32), groups // 1024 + 1, axis=1):
        swapped = rng.integers(2, size=(some.shape[1], swaps), dtype=np.int8)
        swapped[:, 0] = 0
        totals += some @ (1 - 2 * swapped)
    return np.hstack([totals, -totals])


def _change(paired: Paired, losses: Array, by_chance: float, p_values: tuple[float, float], alpha: float) -> Change:
    """`by_chance` is the largest total that is not significant."""
    difference, rows, total = _difference(paired), max(len(paired.group), 1), float(losses.sum())
    sizes = np.bincount(paired.group)
    # Where few groups changed, their swaps understate what others might do. That must not undo a verdict.
    wide = float(np.hypot(by_chance, _UNSEEN_GROUPS * (sizes @ sizes) / rows))
    low = total - (by_chance if total > by_chance else wide)
    high = total + (by_chance if -total > by_chance else wide)
    most = max(1, int(np.abs(difference).max(initial=0)))
    return Change(
        rows=len(paired.group),
        old=int(paired.old.sum()),
        new=int(paired.new.sum()),
        worse=int(difference.clip(0).sum()),
        better=int((-difference).clip(0).sum()),
        groups=int(np.count_nonzero(losses)),
        low=max(low / rows, -most),
        high=min(high / rows, most),
        p_worse=p_values[0],
        p_better=p_values[1],
        alpha=alpha,
        verdict=_direction(losses, by_chance) if difference.any() else Direction.SAME,
    )


def _direction(losses: Array, by_chance: float) -> Direction:
    total = losses.sum()
    if abs(total) > by_chance:
        return Direction.WORSE if total > 0 else Direction.BETTER
    if total and abs(total) == np.abs(losses).sum():  # every group that changed went one way, and still it is chance
        return Direction.WORSE_UNTESTED if total > 0 else Direction.BETTER_UNTESTED
    return Direction.UNCLEAR
