"""Two models on the same rows: the change in a rate, its interval and its test, all by whole groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.arrays import Array
from flawlens.statistics.distributions import t_quantile


@dataclass(frozen=True)
class Change:
    """A count of failures under an old and a new model. The change is new less old, per row."""

    rows: int
    old: int
    new: int
    worse: int  #: failures that are new
    better: int  #: failures that are gone
    groups: int  #: groups whose count changed
    low: float
    high: float
    p_worse: float
    p_better: float
    alpha: float  #: the p-value at or under which a change counts

    @property
    def value(self) -> float:
        return (self.new - self.old) / self.rows if self.rows else 0.0

    @property
    def verdict(self) -> str:
        if min(self.p_worse, self.p_better) <= self.alpha:
            return "worse" if self.p_worse <= self.alpha else "better"
        if not self.worse and not self.better:
            return "no change"
        # Even with every changed group on one side, so few could not have passed.
        if self.groups and min(self.p_worse, self.p_better) < 1.5 * 0.5**self.groups:
            return f"{'worse' if self.new > self.old else 'better'}, on too few groups to test"
        return "no clear change"

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"change": self.value, "verdict": self.verdict}


def change(old: Array, new: Array, group: Array, alpha: float = 0.025) -> Change:
    """Compare each row's number of failures. The interval is two-sided, at 95%."""
    difference = new.astype(np.int64) - old
    group = np.unique(group, return_inverse=True)[1]
    sums, sizes = np.bincount(group, difference), np.bincount(group)
    low, high = -1.0, 1.0
    if len(sizes) > 1:
        # As if one more group had changed, half each way: where few did, their spread alone is too small.
        spread = np.square(sums - difference.mean() * sizes).sum() + (sizes @ sizes / len(group)) ** 2
        reach = t_quantile(len(sizes) - 1, 0.975) * np.sqrt(spread * len(sizes) / (len(sizes) - 1)) / len(group)
        limit = max(1, np.abs(difference).max())
        low, high = np.clip([difference.mean() - reach, difference.mean() + reach], -limit, limit).tolist()
    moved = sums[sums != 0].astype(np.int64)
    counts = old.sum(), new.sum(), difference.clip(0).sum(), (-difference).clip(0).sum()
    before, after, worse, better = map(int, counts)
    return Change(len(group), before, after, worse, better, len(moved), low, high, *_sign_test(moved), alpha)


def _sign_test(sums: Array) -> tuple[float, float]:
    """The exact chances of a total this high, and this low, if each group's sum had a random sign."""
    chances = np.ones(1)  # of each total of the positive sums
    for size in np.abs(sums).tolist():
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    observed = int(sums.clip(0).sum())
    return min(1.0, float(chances[observed:].sum())), min(1.0, float(chances[: observed + 1].sum()))
