"""Escapes and false rejects per part, with one-sided bounds that respect groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.arrays import Array
from flawlens.quality.limits import TAIL
from flawlens.statistics.intervals import Rate, rate, upper_bound

_CLAIMS = (0.1, 0.05, 0.02, 0.01)
_MOST_GROUPS = 2**21
_POINTS = 60


@dataclass(frozen=True)
class Parts:
    """One entry per part."""

    bad: Array
    rejected: Array  #: it has a kept prediction
    on_target: Array  #: and one of them lies on a true defect
    score: Array | None  #: its highest confidence, minus infinity without a prediction; None without confidences
    group: Array

    def at(self, threshold: float) -> "Point":
        assert self.score is not None
        return self.point(self.score >= threshold, threshold)

    def point(self, rejected: Array, threshold: float | None = None) -> "Point":
        sides = (~rejected, self.bad), (rejected, ~self.bad)
        return Point(threshold, *(rate(event[among], self.group[among], TAIL) for event, among in sides))


@dataclass(frozen=True)
class Point:
    """The two rates at one threshold. Each `high` is a one-sided 95% bound."""

    threshold: float | None
    escapes: Rate  #: among bad parts
    false_rejects: Rate  #: among good parts

    def to_dict(self) -> dict[str, Any]:
        rates = {"escapes": self.escapes.to_dict(), "false_rejects": self.false_rejects.to_dict()}
        return {"threshold": self.threshold, **rates}


@dataclass(frozen=True)
class Claim:
    """What it takes to claim an escape rate: so many more bad parts, in so many groups, with no further escape."""

    rate: float
    parts: int | None
    groups: int | None


@dataclass(frozen=True)
class SignOff:
    point: Point
    lucky: int  #: bad parts that only a false alarm rejected
    groups: int  #: among the bad parts
    claims: list[Claim]
    curve: list[Point]
    max_escape: float | None
    chosen: Point | None  #: the highest threshold that meets `max_escape`
    best: Point  #: with every prediction kept

    @property
    def failed(self) -> bool:
        return self.max_escape is not None and self.chosen is None

    def to_dict(self) -> dict[str, Any]:
        return self.point.to_dict() | {
            "rejected_only_by_a_false_alarm": self.lucky,
            "claims": [vars(claim) for claim in self.claims],
            "curve": [point.to_dict() for point in self.curve],
            "max_escape": self.max_escape,
            "chosen": self.chosen and self.chosen.to_dict(),
        }


def sign_off(parts: Parts, threshold: float | None, max_escape: float | None) -> SignOff:
    point, curve = parts.point(parts.rejected, threshold), []
    if parts.score is not None and len(scores := np.unique(parts.score[np.isfinite(parts.score)])):
        places = np.unique(np.linspace(0, len(scores) - 1, _POINTS).astype(int))
        curve = [parts.at(score) for score in scores[places].tolist()]
    best = curve[0] if curve else point
    chosen = None
    if max_escape is not None and best.escapes.high <= max_escape:
        chosen = highest_threshold(parts, max_escape) if curve else point
    escaped, group = ~parts.rejected[parts.bad], np.unique(parts.group[parts.bad], return_inverse=True)[1]
    rates = sorted({*_CLAIMS, max_escape or _CLAIMS[0]}, reverse=True)
    claims = [claim(np.bincount(group, escaped), np.bincount(group), wanted) for wanted in rates]
    lucky = int((parts.bad & parts.rejected & ~parts.on_target).sum())
    return SignOff(point, lucky, int(group.max()) + 1, claims, curve, max_escape, chosen, best)


def highest_threshold(parts: Parts, max_escape: float) -> Point | None:
    """Raise the threshold until the bound first passes `max_escape`, and return the last that met it.

    Escapes only grow with the threshold, so these tests in a fixed order make a wrong claim no more often than
    one test does. That is what allows the threshold to be chosen on the parts that judge it.
    """
    assert parts.score is not None
    scores, group = parts.score[parts.bad], np.unique(parts.group[parts.bad], return_inverse=True)[1]
    sizes, chosen = np.bincount(group), None
    for threshold in np.unique(scores[np.isfinite(scores)]).tolist():
        if upper_bound(np.bincount(group, scores < threshold), sizes, TAIL) > max_escape:
            break
        chosen = threshold
    return None if chosen is None else parts.at(chosen)


def claim(escapes: Array, sizes: Array, wanted: float) -> Claim:
    """The fewest further groups, of the usual size and with no escape, that bring the bound down to `wanted`."""
    each = max(1, round(float(sizes.mean())))

    def enough(more: int) -> bool:
        return upper_bound(np.append(escapes, np.zeros(more)), np.append(sizes, np.full(more, each)), TAIL) <= wanted

    low, high = -1, 0
    while not enough(high):
        low, high = high, max(1, 2 * high)
        if high > _MOST_GROUPS:
            return Claim(wanted, None, None)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return Claim(wanted, high * each, high)
