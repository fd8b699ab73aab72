"""Escapes and false rejects per part, with one-sided bounds that respect groups."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.findings.limits import TAIL, ErrorLimits, class_escapes
from flawlens.gate import Check
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, rate, upper_bound, upper_bounds

_CLAIMS = (0.1, 0.05, 0.02, 0.01)  # the escape rates that a report prices, beside the limit
_MOST_GROUPS = 2**21
_POINTS = 60  # thresholds on a curve, and in a search


@dataclass(frozen=True, kw_only=True)
class Point:
    """The rates at one operating point. Each `high` is a one-sided 95% bound."""

    threshold: float | None
    escapes: Rate  #: bad parts that pass
    #: Those, and the bad parts that only a false alarm stops. Luck is no evidence, so gates judge this one.
    escapes_without_luck: Rate
    false_rejects: Rate  #: good parts that are rejected

    @property
    def lucky(self) -> int:
        return self.escapes_without_luck.events - self.escapes.events

    def to_dict(self) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "escapes": self.escapes.to_dict(),
            "escapes_without_luck": self.escapes_without_luck.to_dict(),
            "false_rejects": self.false_rejects.to_dict(),
            "rejected_only_by_a_false_alarm": self.lucky,
        }


@dataclass(frozen=True, kw_only=True)
class Parts:
    """The parts of a labelled set, and what a detector predicted on them."""

    bad: Array
    good: Array  #: a part with nothing but crowd regions is neither
    group: Array
    has_class: Mapping[str, Array]  #: for each class, the parts with such a defect
    predicted_on: Array  #: for each prediction, its part
    on_defect: Array  #: for each prediction, whether it lies on a true defect

    def having(self, predictions: Array) -> Array:
        """The parts that have any of these predictions."""
        return np.bincount(self.predicted_on[predictions], minlength=len(self.bad)) > 0

    def undetected(self, kept: Array) -> Array:
        """The parts with no kept prediction on a defect."""
        return ~self.having(kept & self.on_defect)

    def highest(self, scores: Array) -> Array:
        """Each part's highest score, and minus infinity without a prediction."""
        highest = np.full(len(self.bad), -np.inf)
        np.maximum.at(highest, self.predicted_on, scores)
        return highest

    def point(self, kept: Array, threshold: float | None = None) -> Point:
        rejected = self.having(kept)
        return Point(
            threshold=threshold,
            escapes=self._rate(~rejected, self.bad),
            escapes_without_luck=self._rate(self.undetected(kept), self.bad),
            false_rejects=self._rate(rejected, self.good),
        )

    def class_escapes(self, kept: Array) -> dict[str, Rate]:
        return class_escapes(self.undetected(kept), self.has_class, self.group)

    def checks(self, kept: Array, limits: ErrorLimits) -> list[Check]:
        """What the limits require of these kept predictions."""
        point = self.point(kept)
        return list(limits.checks(point.escapes_without_luck, point.false_rejects, self.class_escapes(kept)))

    def curve(self, scores: Array) -> list[Point]:
        """The rates at thresholds from the lowest score to the highest."""
        distinct = np.unique(np.append(self.highest(scores), scores.min()))
        distinct = distinct[np.isfinite(distinct)]
        places = np.unique(np.linspace(0, len(distinct) - 1, _POINTS).astype(int))
        return [self.point(scores >= threshold, threshold) for threshold in distinct[places].tolist()]

    def best_threshold(self, scores: Array, limits: ErrorLimits) -> float:
        """The one threshold that has the best chance to meet the limits. If it fails, so do all.

        That is the highest that keeps escapes in their limit, or without one the lowest that does so for false
        rejects. Where there is none, it is the end of the scores that comes nearest.
        """
        if limits.max_escape is None:
            assert limits.max_false_reject is not None
            good_scores = self.highest(scores)[self.good]
            return lowest_threshold(good_scores, self.group[self.good], limits.max_false_reject, scores)
        bad_scores = self.highest(np.where(self.on_defect, scores, -np.inf))[self.bad]
        highest = highest_threshold(bad_scores, self.group[self.bad], limits.max_escape)
        if highest is None:
            return float(scores.min())
        # It may have to come down further, until no class escapes whole.
        descending = np.unique(bad_scores[np.isfinite(bad_scores) & (bad_scores <= highest)])[::-1]
        stride = len(descending) // _POINTS + 1
        for threshold in descending[::stride].tolist():
            by_class = self.class_escapes(scores >= threshold)
            if not any(limits.blind_classes(by_class)):
                return float(threshold)
        return float(scores.min())

    def claims(self, kept: Array, max_escape: float | None) -> list["Claim"]:
        """What it would take to claim each of the usual escape rates, and the limit."""
        _, group = np.unique(self.group[self.bad], return_inverse=True)
        escapes = np.bincount(group, self.undetected(kept)[self.bad])
        sizes = np.bincount(group)
        rates = {*_CLAIMS, max_escape} if max_escape else set(_CLAIMS)
        return [claim(escapes, sizes, wanted) for wanted in sorted(rates, reverse=True)]

    def _rate(self, event: Array, among: Array) -> Rate:
        return rate(event[among], self.group[among], TAIL)


def highest_threshold(scores: Array, group: Array, max_escape: float) -> float | None:
    """Raise the threshold over the bad parts' scores until the bound passes `max_escape`; return the last that met it.

    Escapes only grow with the threshold, so these tests in a fixed order make a wrong claim no more often than
    one test does. That is what allows the threshold to be chosen on the parts that judge it.
    """
    order = np.argsort(scores)
    thresholds = np.unique(scores[np.isfinite(scores)])
    bounds = upper_bounds(group[order], np.searchsorted(scores[order], thresholds), TAIL)
    chosen = None
    for threshold, bound in zip(thresholds.tolist(), bounds, strict=True):
        if bound > max_escape:
            break
        chosen = threshold
    return chosen


def lowest_threshold(scores: Array, group: Array, max_false_reject: float, choices: Array) -> float:
    """Lower the threshold over the good parts' scores in the same way. It ends at one of the `choices`."""
    order = np.argsort(-scores)
    thresholds = np.unique(scores[np.isfinite(scores)])[::-1]
    bounds = upper_bounds(group[order], np.searchsorted(-scores[order], -thresholds, "right"), TAIL)
    for threshold, bound in zip(thresholds.tolist(), bounds, strict=True):
        if bound > max_false_reject:
            return float(choices[choices > threshold].min(initial=choices.max()))
    return float(choices.min())


@dataclass(frozen=True)
class Claim:
    """What it takes to claim an escape rate: so many more bad parts, in so many groups, with no further escape."""

    rate: float
    parts: int | None
    groups: int | None


def claim(escapes: Array, sizes: Array, wanted: float) -> Claim:
    """The fewest further groups, of the usual size and with no escape, that bring the bound down to `wanted`."""
    usual_size = max(1, round(float(sizes.mean())))

    def enough(more: int) -> bool:
        all_escapes = np.append(escapes, np.zeros(more))
        all_sizes = np.append(sizes, np.full(more, usual_size))
        return upper_bound(all_escapes, all_sizes, TAIL) <= wanted

    too_few = -1
    groups = 0
    while not enough(groups):
        too_few = groups
        groups = max(1, 2 * groups)
        if groups > _MOST_GROUPS:
            return Claim(wanted, parts=None, groups=None)
    groups = bisect_left(range(groups), True, lo=too_few + 1, key=enough)
    return Claim(wanted, parts=groups * usual_size, groups=groups)
