"""A classifier's verdicts against the labels: escapes and false rejects, and the band that goes to a person."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flawlens.arrays import Array
from flawlens.quality.limits import TAIL
from flawlens.quality.parts import highest_threshold
from flawlens.statistics.intervals import Rate, rate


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

    def inside(self, band: tuple[float, float] | None) -> Array:
        return (self.risk >= band[0]) & (self.risk <= band[1]) if band else np.zeros(len(self.risk), dtype=bool)

    def rates(self, sent: Array | None = None) -> "Rates":
        review, passed = self.inside(None) if sent is None else sent, self.predicted == self.good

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
        """The risks to send to a person: the least certain share, and as many passes as `max_escape` takes.

        Where no band brings the bound down to `max_escape`, it brings the rate that was seen down to it.
        """
        low = high = 0.0
        if review and (allowed := np.sort(np.abs(self.risk)))[0] < (first_kept := allowed[int(review * len(allowed))]):
            high = float(allowed[allowed < first_kept][-1])
            low = -high
        elif not max_escape:
            return None
        if max_escape:
            shown = highest_threshold(self.risk[self.bad], self.group[self.bad], max_escape)
            risks = np.sort(self.risk[self.bad])
            low = min(low, float(risks[int(max_escape * len(risks))]) if shown is None else shown)
        return low, high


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
