"""Intervals for rates and odds ratios that allow for rows failing together in groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.distributions import beta_quantile
from flawlens.words import percent


@dataclass(frozen=True, kw_only=True)
class Rate:
    """A share with its 95% interval.

    Attributes
    ----------
    events, rows
        The share's numerator and denominator.
    value
        The share, or 0 where there are no rows.
    low, high
        The interval, which allows for rows that fail together.
    """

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

    With groups of one row this is exactly Clopper and Pearson's interval. With groups of one size that pass or
    fail whole, it is theirs for the groups.
    """
    if not len(event):
        return Rate(events=0, rows=0, low=0.0, high=1.0)
    sizes = np.bincount(group)
    events = np.bincount(group, event)
    return Rate(
        events=int(event.sum()),
        rows=len(event),
        low=1 - upper_bound(sizes - events, sizes, tail),
        high=upper_bound(events, sizes, tail),
    )


def upper_bound(events: Array, sizes: Array, tail: float) -> float:
    """The upper bound of a rate, from each group's events and rows.

    Clopper and Pearson's bound supposes that one more row fails; this supposes that one more group does, and
    takes the beta distribution with the grouped variance. The spread between the groups seen is not enough:
    where events are rare or groups few, the bad group is often not among them.
    """
    return _bound_from_sums(
        events=float(events.sum()),
        rows=float(sizes.sum()),
        event_squares=float((events * events).sum()),
        products=float((events * sizes).sum()),
        size_squares=float((sizes * sizes).sum()),
        tail=tail,
    )


def upper_bounds(group: Array, counts: Array, tail: float) -> Iterator[float]:
    """The `upper_bound` where the events are the first of the rows, for each of these `counts` of them."""
    sizes = np.bincount(group)
    by_group = np.argsort(group, kind="stable")
    earlier = np.empty_like(by_group)  # rows of each row's group
    earlier[by_group] = np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group[by_group]]
    event_squares = np.append(0.0, np.cumsum(2 * earlier + 1))
    products = np.append(0.0, np.cumsum(sizes[group]))
    for events in counts.tolist():
        yield _bound_from_sums(events, len(group), event_squares[events], products[events], products[-1], tail)


def _bound_from_sums(
    events: float, rows: float, event_squares: float, products: float, size_squares: float, tail: float
) -> float:
    """The sums are over the groups, and `products` is that of their events times their sizes."""
    if events == rows:
        return 1.0
    typical = size_squares / rows  # the size of the group that is added
    rows += typical
    share = (events + typical) / rows
    squares = event_squares - 2 * share * products + share**2 * size_squares + (typical - share * typical) ** 2
    # The rows are worth no more than independent ones, and no fewer than if each group failed as one.
    fewest = rows**2 / (size_squares + typical**2)
    effective = min(max(share * (1 - share) * rows**2 / squares, fewest), rows)
    return beta_quantile(share * effective, (1 - share) * effective, 1 - tail)


def odds_ratio(event: Array, inside: Array, group: Array, strata: Array) -> tuple[float, float, float]:
    """The odds of an event inside over those outside, and its 95% interval.

    Mantel and Haenszel's ratio across `strata`, with half a row added to each cell of the pooled table.
    Robins, Breslow and Greenland's variance, which is Woolf's for one stratum, is widened by as much as the
    groups' sandwich variance exceeds that of independent rows.
    """
    cell = 2 * ~inside + ~event  # 0 to 3, for the cells a to d of a two-by-two table
    table = np.bincount(4 * strata + cell, minlength=4 * (strata.max() + 1)).reshape(-1, 4).astype(float)
    has_both_sides = table[:, :2].any(axis=1) & table[:, 2:].any(axis=1)
    table = table[has_both_sides]
    if not len(table):
        return 1.0, 0.0, float("inf")
    table += 0.5 * table.sum(axis=1, keepdims=True) / table.sum()
    a, b, c, d = table.T
    rows = table.sum(axis=1)
    agree = a * d / rows
    differ = b * c / rows
    ratio = float(agree.sum() / differ.sum())
    weight = (agree / agree.sum() + differ / differ.sum()) / (2 * rows)
    variance = weight @ ((a + d) / agree.sum() + (b + c) / differ.sum())
    influence = (np.array([1, -1, -1, 1]) / table.sum(axis=0))[cell]
    variance *= _design_effect(influence, 2 * strata + inside, group)
    reach = float(np.exp(NormalDist().inv_cdf(0.975) * np.sqrt(variance)))
    return ratio, ratio / reach, ratio * reach


def _design_effect(influence: Array, side: Array, group: Array) -> float:
    """The sandwich variance of the groups over that of independent rows, and at least 1."""
    side_means = np.bincount(side, influence) / np.maximum(np.bincount(side), 1)
    centred = influence - side_means[side]
    grouped = float(np.square(np.bincount(group, centred)).sum())
    independent = max(float(np.square(centred).sum()), 1e-300)
    return max(1.0, grouped / independent)


def interval_text(rate: Rate) -> str:
    """Both bounds in percent, with a dash between."""
    low = percent(rate.low).rstrip("%")
    high = percent(rate.high).replace(">99.9", "100")
    return f"{low}–{high}"
