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
_GROUPS_AT_ONCE = 1024  # bounds the memory that the drawn swaps take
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


def changes(counts: Mapping[K, Paired], alpha: float, seed: int = 0, draws: int = 1) -> dict[K, Change]:
    """Equally good models get a verdict of worse on any of the counts with a probability of at most `alpha`.

    An `alpha` that is so many times smaller needs so many `draws` of swaps, or no total could be rare enough.
    """
    groups = 1 + max(int(paired.group.max(initial=0)) for paired in counts.values())
    losses = np.array([np.bincount(paired.group, _difference(paired), groups) for paired in counts.values()])
    changed = losses.any(axis=0)
    swapped = _swapped_totals(losses[:, changed], seed, draws)
    totals = np.sort(swapped, axis=1)
    # For each swap, how rare the rarest of its counts' totals is.
    rarest = np.sort(np.min(list(map(_reaching, totals, swapped)), axis=0))
    return {
        name: _change(paired, own_losses, _Swaps(own_totals, rarest), alpha)
        for (name, paired), own_losses, own_totals in zip(counts.items(), losses, totals, strict=True)
    }


def _reaching(totals: Array, total: Array | float) -> Array:
    """How many of the swaps' `totals`, which rise, are as large as this one."""
    return np.asarray(len(totals) - np.searchsorted(totals, total))


@dataclass(frozen=True)
class _Swaps:
    """What one count does under the swaps that all share."""

    totals: Array  #: its own, rising
    rarest: Array  #: of all counts, rising

    def p_value(self, total: Array | float) -> Array:
        """The share of swaps in which some count is as extreme as this total."""
        as_rare = np.searchsorted(self.rarest, _reaching(self.totals, total), "right")
        return np.asarray(as_rare / len(self.rarest))

    def critical_total(self, alpha: float) -> float:
        """The largest total that is not significant."""
        return float(self.totals[self.p_value(self.totals) > alpha].max())


def change(old: Array, new: Array, group: Array, alpha: float = 0.025, seed: int = 0) -> Change:
    """The same for one count alone."""
    return changes({"": Paired(old, new, group)}, alpha, seed)[""]


def _difference(paired: Paired) -> Array:
    return paired.new.astype(np.int64) - paired.old


def _swapped_totals(losses: Array, seed: int, draws: int) -> Array:
    """Each count's total under each way to swap groups. Swapping none and swapping all are among them."""
    groups = losses.shape[1]
    if groups <= _MOST_TO_ENUMERATE:
        swapped = (np.arange(2**groups) >> np.arange(groups)[:, None]) & 1
        return np.asarray(losses @ (1 - 2 * swapped))
    rng = np.random.default_rng(seed)
    drawn = [_drawn_totals(losses, rng) for _ in range(draws)]
    totals = np.hstack([losses.sum(axis=1, keepdims=True), np.hstack(drawn)[:, 1:]])
    return np.hstack([totals, -totals])


def _drawn_totals(losses: Array, rng: np.random.Generator) -> Array:
    swaps = 2 ** (_MOST_TO_ENUMERATE - 1)  # each counts with its opposite
    totals = np.zeros((len(losses), swaps))
    for block in np.array_split(losses.astype(np.float32), losses.shape[1] // _GROUPS_AT_ONCE + 1, axis=1):
        swapped = rng.integers(2, size=(block.shape[1], swaps), dtype=np.int8)
        totals += block @ (1 - 2 * swapped)
    return totals


def _change(paired: Paired, losses: Array, swaps: _Swaps, alpha: float) -> Change:
    difference = _difference(paired)
    rows = max(len(paired.group), 1)
    total = float(losses.sum())
    critical = swaps.critical_total(alpha)
    sizes = np.bincount(paired.group)
    # Where few groups changed, their swaps understate what others might do. That must not undo a verdict.
    wide = float(np.hypot(critical, _UNSEEN_GROUPS * (sizes @ sizes) / rows))
    low = total - (critical if total > critical else wide)
    high = total + (critical if -total > critical else wide)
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
        p_worse=float(swaps.p_value(total)),
        p_better=float(swaps.p_value(-total)),
        alpha=alpha,
        verdict=_direction(losses, critical) if difference.any() else Direction.SAME,
    )


def _direction(losses: Array, critical: float) -> Direction:
    total = losses.sum()
    if abs(total) > critical:
        return Direction.WORSE if total > 0 else Direction.BETTER
    if total and abs(total) == np.abs(losses).sum():  # every group that changed went one way, and still it is chance
        return Direction.WORSE_UNTESTED if total > 0 else Direction.BETTER_UNTESTED
    return Direction.UNCLEAR
