"""A classifier's verdicts against the labels: escapes and false rejects, and the band that goes to a person."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from flawlens.findings.limits import TAIL
from flawlens.findings.parts import highest_threshold
from flawlens.runtime.arrays import Array, renumbered
from flawlens.statistics.intervals import Rate, rate

#: The lowest and the highest risk that go to a person.
Band: TypeAlias = tuple[float, float]

_MARGIN_COST = 0.15  # the share of good images that a band's margin may send to a person
_TWO_SIDED = 0.025  # each tail of a 95% interval


@dataclass(frozen=True, kw_only=True)
class VerdictRates:
    """What is sent to a person is neither an escape nor a false reject. Their `high` is a one-sided 95% bound."""

    escapes: Rate  #: among bad images
    false_rejects: Rate  #: among good images
    accuracy: Rate  #: of the predicted class, on all images
    review: Rate
    decided_accuracy: Rate  #: on the images that are not sent to a person

    def to_dict(self, *, bounds: bool = True) -> dict[str, Any]:
        hidden = {} if bounds else {"low": None, "high": None}
        return {name: value.to_dict() | hidden for name, value in vars(self).items()}


@dataclass(frozen=True, kw_only=True)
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

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            labels=self.labels[rows],
            predicted=self.predicted[rows],
            risk=self.risk[rows],
            group=renumbered(self.group[rows]),
        )

    def inside(self, band: Band | None) -> Array:
        if band is None:
            return np.zeros(len(self.risk), dtype=bool)
        low, high = band
        return (self.risk >= low) & (self.risk <= high)

    def rates(self, sent: Array | None = None) -> VerdictRates:
        """`sent` marks the images that go to a person."""
        everyone = np.ones(len(self.labels), dtype=bool)
        decided = everyone if sent is None else ~sent
        can_escape = ~everyone if self.good is None else self.bad
        return VerdictRates(
            escapes=self._rate(self.passed & decided, among=can_escape, tail=TAIL),
            false_rejects=self._rate(~self.passed & decided, among=~self.bad, tail=TAIL),
            accuracy=self._rate(~self.wrong, among=everyone),
            review=self._rate(~decided, among=everyone),
            decided_accuracy=self._rate(~self.wrong, among=decided),
        )

    def _rate(self, event: Array, *, among: Array, tail: float = _TWO_SIDED) -> Rate:
        return rate(event[among], self.group[among], tail)

    def band(self, max_escape: float | None, review: float | None) -> Band | None:
        """The risks to send to a person: the least certain share, and as many passes as `max_escape` takes."""
        least_certain = self._least_certain(review) if review else None
        if not max_escape:
            return least_certain
        low, high = least_certain or (0.0, 0.0)
        return min(low, self._lowest_to_send(max_escape)), high

    def _least_certain(self, share: float) -> Band | None:
        """The widest band about 0 that holds at most this share. Ties can leave none."""
        certainties = np.sort(np.abs(self.risk))
        first_decided = certainties[int(share * len(certainties))]
        sent = certainties[certainties < first_decided]
        if not len(sent):
            return None
        return -float(sent[-1]), float(sent[-1])

    def _lowest_to_send(self, max_escape: float) -> float:
        """The risk that holds the bound to `max_escape` or, where the groups are too few for that, the rate seen.

        A band that lets through all that it may would fail on other groups every second time. So it has a margin:
        it stops up to half of those too, as far as few good images go with them.
        """
        bad_risks = np.sort(self.risk[self.bad])
        good_risks = np.sort(self.risk[~self.bad])
        proven = highest_threshold(self.risk[self.bad], self.group[self.bad], max_escape)
        allowed_escapes = int(max_escape * len(bad_risks)) if proven is None else int(np.sum(bad_risks < proven))
        choices = np.minimum(bad_risks[allowed_escapes // 2 : allowed_escapes + 1], 0)
        good_passing = np.searchsorted(good_risks, choices)
        cost_of_margin = good_passing[-1] - good_passing
        return float(choices[cost_of_margin <= _MARGIN_COST * len(good_risks)][0])
