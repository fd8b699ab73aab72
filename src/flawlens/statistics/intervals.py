"""Intervals for rates and odds ratios that allow for rows failing together in groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from flawlens.arrays import Array


@dataclass(frozen=True)
class Rate:
    """So many `events` in so many `rows`, with a 95% interval."""

    events: int
    rows: int
    low: float
    high: float

    @property
    def value(self) -> float:
        return self.events / self.rows if self.rows else 0.0

    def to_dict(self) -> dict[str, float | None]:
        value = self.value if self.rows else None
        return {"events": self.events, "rows": self.rows, "rate": value, "low": self.low, "high": self.high}


def rate(event: Array, group: Array, tail: float = 0.025) -> Rate:
    """The share of true values, with `tail` left beyond each bound.

    Korn and Graubard's interval: Clopper and Pearson's, on the number of independent rows that would be as
    precise as these grouped ones. With groups of one row it is exactly Clopper and Pearson's.
    """
    rows, events = len(event), int(event.sum())
    if not rows:
        return Rate(0, 0, 0.0, 1.0)
    share = events / rows
    sizes = np.bincount(group)
    groups = np.count_nonzero(sizes)
    # If each group passes or fails as one, the rows are worth this many; they are never worth fewer.
    effective = rows**2 / float(sizes @ sizes)
    if 0 < events < rows and 1 < groups < rows:
        spread = np.square(np.bincount(group, event) - share * sizes).sum() * groups / (groups - 1)
        shrink = (stdtrit(rows - 1, tail) / stdtrit(groups - 1, tail)) ** 2
        effective = max(effective, rows * shrink / max(1.0, spread / (rows * share * (1 - share))))
    hits, rest = share * effective, (1 - share) * effective
    low = betaincinv(hits, rest + 1, tail) if events else 0.0
    high = betaincinv(hits + 1, rest, 1 - tail) if events < rows else 1.0
    return Rate(events, rows, float(low), float(high))


def odds_ratio(event: Array, inside: Array, group: Array, strata: Array) -> tuple[float, float, float]:
    """The odds of an event inside over those outside, and its 95% interval.

    Mantel and Haenszel's ratio across `strata`, with half a row added to each cell of the pooled table.
    Woolf's variance is widened by as much as the groups' sandwich variance exceeds that of independent rows.
    """
    cell = 2 * ~inside + ~event
    table = np.bincount(4 * strata + cell, minlength=4 * (strata.max() + 1)).reshape(-1, 4).astype(float)
    table = table[(table[:, :2].sum(axis=1) > 0) & (table[:, 2:].sum(axis=1) > 0)]
    if not len(table):
        return 1.0, 0.0, float("inf")
    table += 0.5 * table.sum(axis=1, keepdims=True) / table.sum()
    a, b, c, d = table.T
    ratio = float((a * d / table.sum(axis=1)).sum() / (b * c / table.sum(axis=1)).sum())
    pooled = table.sum(axis=0)
    influence = (np.array([1, -1, -1, 1]) / pooled)[cell]
    sides = 2 * strata + inside
    influence -= (np.bincount(sides, influence) / np.maximum(np.bincount(sides), 1))[sides]
    widen = np.square(np.bincount(group, influence)).sum() / max(float(influence @ influence), 1e-300)
    reach = float(np.exp(ndtri(0.975) * np.sqrt((1 / pooled).sum() * max(1.0, widen))))
    return ratio, ratio / reach, ratio * reach
