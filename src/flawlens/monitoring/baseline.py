"""What a chart is held to, as baseline.json stores it."""

import math
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from flawlens.monitoring.kinds import ChartKind, EwmaLimits
from flawlens.statistics.excess import Wander

#: What baseline.json holds as the `estimator` of a sigma that the user gave.
STATED = "stated"
USUAL_WIDTH = 3.0


class Standard(Struct, frozen=True, kw_only=True):
    """What one series is held to."""

    centre: float
    sigma: Annotated[float, Meta(ge=0)]  #: of one reading
    estimator: str
    readings: Annotated[int, Meta(gt=0)] | None = None  #: behind the centre, unless that was stated
    freedom: Annotated[float, Meta(gt=0)] | None = None  #: likewise of sigma
    lsl: float | None = None
    usl: float | None = None
    target: float | None = None
    repeats: Annotated[int, Meta(ge=0)] | UnsetType = UNSET  #: among the `readings`, for telling a stuck gauge
    wander: Wander | UnsetType = UNSET
    dispersion: Annotated[float, Meta(gt=0)] | UnsetType = UNSET  #: Laney's factor on the binomial's sigma
    skewness: float | UnsetType = UNSET  #: of the readings; it moves no limit, but makes alarms by chance commoner

    def widening(self, smoothing: float = 1.0) -> float:
        """The factor on the textbook's limits, for an EWMA with this smoothing or for the points themselves."""
        return self.wander.factor(smoothing) if self.wander else self.dispersion or 1.0

    @property
    def is_specified(self) -> bool:
        return self.lsl is not None or self.usl is not None

    @property
    def allowed(self) -> tuple[float, float]:
        """The lowest and highest reading that the specification allows."""
        lowest = -math.inf if self.lsl is None else self.lsl
        highest = math.inf if self.usl is None else self.usl
        return lowest, highest


class Baseline(Struct, frozen=True, kw_only=True):
    """The content of baseline.json."""

    column: str
    series: dict[str, Standard]
    kind: ChartKind = "ewma"
    smoothing: Annotated[float, Meta(gt=0, le=1)] = 0.2
    width: Annotated[float, Meta(gt=0)] = USUAL_WIDTH
    limits: EwmaLimits = "exact"
    rules: tuple[Annotated[int, Meta(ge=2, le=8)], ...] | UnsetType = UNSET  #: Nelson's
