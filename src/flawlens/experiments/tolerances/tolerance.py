"""A tolerance, and how much of it the data shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import polars as pl

from flawlens.experiments.causes.units import FEWEST_GROUPS
from flawlens.experiments.independence import units_of
from flawlens.experiments.subject import Case
from flawlens.imaging.edits.camera import CameraChange
from flawlens.statistics.paired import Change, Direction


class Support(StrEnum):
    """What the data says of a range."""

    SHOWN = "shown"  #: the bound too is under the margin
    ESTIMATED = "estimated"  #: only the rise that was seen is
    TOO_LITTLE = "too little data"


class Example(NamedTuple):
    case: Case
    defect: int | None  #: the one to show, or None for the whole image


@dataclass(frozen=True, kw_only=True)
class Level:
    """One amount of a change, against the unchanged images."""

    amount: float
    misses: Change
    false_rejects: Change
    is_drift: bool  #: any line can drift as far
    example: Example | None  #: an image that it spoils

    @property
    def worst(self) -> Change:
        """The kind of error that rises more."""
        return self.false_rejects if self.false_rejects.value > self.misses.value else self.misses

    @property
    def rise(self) -> float:
        return self.worst.value

    @property
    def bound(self) -> float:
        """Of the kinds of error that these images can have."""
        return max((errors.high for errors in (self.misses, self.false_rejects) if errors.rows), default=1.0)

    def to_dict(self) -> dict[str, Any]:
        return {"amount": self.amount, "misses": self.misses.to_dict(), "false_rejects": self.false_rejects.to_dict()}


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """The range of one change within which neither misses nor false rejects rise by the margin."""

    change: CameraChange
    levels: Sequence[Level]  #: those that were tried, by rising amount
    margin: float

    @property
    def held(self) -> list[Level]:
        """Bisection goes further only from a level that holds, so these have no gap."""
        return [level for level in self.levels if level.rise < self.margin]

    @property
    def low(self) -> float:
        return min([self.change.neutral, *(level.amount for level in self.held)])

    @property
    def high(self) -> float:
        return max([self.change.neutral, *(level.amount for level in self.held)])

    @property
    def rise(self) -> float | None:
        """The largest that was seen in the range. None where not even the mildest amount holds."""
        return max((level.rise for level in self.held), default=None)

    @property
    def bound(self) -> float | None:
        """On the rise anywhere in the range."""
        return max((level.bound for level in self.held), default=None)

    @property
    def beyond(self) -> list[Level]:
        """The first level that fails, on each side that has one."""
        below = [level for level in self.levels if level.amount < self.low]
        above = [level for level in self.levels if level.amount > self.high]
        return below[-1:] + above[:1]

    @property
    def fails_below(self) -> float | None:
        return next((level.amount for level in self.beyond if level.amount < self.low), None)

    @property
    def fails_above(self) -> float | None:
        return next((level.amount for level in self.beyond if level.amount > self.high), None)

    @property
    def harmful_drift(self) -> Level | None:
        """The ordinary drift that costs most, if one lies outside the range and clearly does harm."""
        drifts = [level for level in self.levels if level.is_drift and level.rise >= self.margin]
        harmful = [level for level in drifts if level.worst.verdict is Direction.WORSE]
        return max(harmful, key=lambda level: level.rise, default=None)

    @property
    def narrow(self) -> bool:
        return self.harmful_drift is not None


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    by_change: Mapping[str, Tolerance]
    margin: float
    cases: Sequence[Case]
    is_sample: bool  #: the budget left some images out
    whole_images: bool
    on_good_images: bool  #: false alarms are counted on the good images alone, and so are false rejects
    trials: pl.DataFrame

    @property
    def groups_with_hits(self) -> int:
        """Or images, where groups are few. Only a defect that is found can be lost."""
        has_hits = [case.outcome.misses < len(case.outcome.targets) for case in self.cases]
        return len(set(units_of(self.cases)[has_hits].tolist()))

    @property
    def too_little(self) -> bool:
        """Harm may then show, but no range is fit for use."""
        return self.groups_with_hits < FEWEST_GROUPS

    @property
    def narrow(self) -> list[Tolerance]:
        """The most harmful first."""
        drifts = [(tolerance, tolerance.harmful_drift) for tolerance in self.by_change.values()]
        costs = {tolerance.change.name: drift.rise for tolerance, drift in drifts if drift}
        return [self.by_change[name] for name in sorted(costs, key=costs.__getitem__, reverse=True)]

    def support(self, tolerance: Tolerance) -> Support:
        if self.too_little:
            return Support.TOO_LITTLE
        if tolerance.bound is not None and tolerance.bound < self.margin:
            return Support.SHOWN
        return Support.ESTIMATED
