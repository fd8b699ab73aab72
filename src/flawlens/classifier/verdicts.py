"""A classifier's verdicts against the labels: escapes and false rejects, and the band that goes to a person."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.findings.limits import TAIL
from flawlens.findings.parts import highest_threshold
from flawlens.runtime.arrays import Array
from flawlens.statistics.intervals import Rate, rate

_MARGIN_COST = 0.15  # the share of good images that a band's margin may send to a person


@dataclass(frozen=True)
class Verdicts:
    """One entry per labelled image. Classes are numbers."""

    labels: Array
    predicted: Array
    risk: Array
    group: Array
    good: int | None

    @property
    def wrong(self) -> Array:
        return np.asarray(self.predicted != self.labels)

    @property
    def bad(self) -> Array:
        return np.asarray(self.labels != self.good)

    @property
    def passed(self) -> Array:
        """Taken for good, whether or not a person then looks."""
        return np.asarray(self.predicted == self.good)

    def take(self, rows: Array) -> "Verdicts":
        group = np.unique(self.group[rows], return_inverse=True)[1]
        return Verdicts(self.labels[rows], self.predicted[rows], self.risk[rows], group, self.good)

    def inside(self, band: tuple[float, float] | None) -> Array:
        return (self.risk >= band[0]) & (self.risk <= band[1]) if band else np.zeros(len(self.risk), dtype=bool)

    def rates(self, sent: Array | None = None) -> "Rates":
        review, passed = self.inside(None) if sent is None else sent, self.passed

        def among(event: Array, rows: Array, tail: float = 0.025) -> Rate:
            return rate(event[rows], self.group[rows], tail)

        every, judged = np.ones_like(review), self.good is not None
        return Rates(
            among(passed & ~review, self.bad & judged, TAIL),
            among(~passed & ~review, ~self.bad, TAIL),
            among(~self.wrong, every),
            among(review, every),
            among(~self.wrong, ~review),
        )

    def band(self, max_escape: float | None, review: float | None) -> tuple[float, float] | None:
        """The risks to send to a person: the least certain share, and as many passes as `max_escape` takes."""
        low = high = 0.0
        if review and (allowed := np.sort(np.abs(self.risk)))[0] < (first_kept := allowed[int(review * len(allowed))]):
            high = float(allowed[allowed < first_kept][-1])
            low = -high
        elif not max_escape:
            return None
        if max_escape:
            low = min(low, self._lowest_to_send(max_escape))
        return low, high

    def _lowest_to_send(self, max_escape: float) -> float:
        """The risk that holds the bound to `max_escape` or, where the groups are too few for that, the rate seen.

        A band that lets through all that it may would fail on other groups every second time. So it has a margin:
        it stops up to half of those too, as far as few good images go with them.
        """
        bad, good = np.sort(self.risk[self.bad]), np.sort(self.risk[~self.bad])
        shown = highest_threshold(self.risk[self.bad], self.group[self.bad], max_escape)
        allowed = int(max_escape * len(bad)) if shown is None else int(np.sum(bad < shown))
        choices = np.minimum(bad[allowed // 2 : allowed + 1], 0)
        passing = np.searchsorted(good, choices)
        return float(choices[passing[-1] - passing <= _MARGIN_COST * len(good)][0])


@dataclass(frozen=True)
class Rates:
    """What is sent to a person is neither an escape nor a false reject. Their `high` is a one-sided 95% bound."""

    escapes: Rate  #: among bad images
    false_rejects: Rate  #: among good images
    accuracy: Rate  #: of the predicted class, on all images
    review: Rate
    decided_accuracy: Rate

    def to_dict(self) -> dict[str, Any]:
        return {name: value.to_dict() for name, value in vars(self).items()}
