"""What a chart is held to, as baseline.json stores it."""

import math
from typing import Annotated

from msgspec import Meta, Struct

from flawlens.monitoring.kinds import ChartKind, EwmaLimits

#: What baseline.json holds as the `estimator` of a sigma that the user gave.
STATED = "stated"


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
    width: Annotated[float, Meta(gt=0)] = 3.0
    limits: EwmaLimits = "exact"
