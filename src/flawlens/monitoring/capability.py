"""How a process's spread compares with its specification."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.control import Sigma

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Capability:
    """The C indices take the short-term sigma, and the P indices the deviation of all readings."""

    readings: int
    mean: float
    sigma: float
    deviation: float
    outside: int  #: readings beyond the specification
    indices: dict[str, float]
    intervals: dict[str, tuple[float, float]]  #: 95%

    def to_dict(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "indices"} | self.indices


def capability(
    values: Array, within: Sigma | None, lsl: float | None, usl: float | None, target: float | None
) -> Capability | None:
    """None where the readings do not vary. With one limit, only the indices of that side."""
    values = values[~np.isnan(values)]
    if not within or not within.value:
        return None
    mean, deviation, indices, intervals = float(values.mean()), float(values.std(ddof=1)), {}, {}
    rooms = {"l": None if lsl is None else mean - lsl, "u": None if usl is None else usl - mean}
    for letter, (sigma, freedom) in (("C", within), ("P", (deviation, len(values) - 1))):
        if lsl is not None and usl is not None:
            whole = indices[f"{letter}p"] = (usl - lsl) / (6 * sigma)
            # Wilson and Hilferty's form of the chi-squared quantiles.
            low, high = (max(0, 1 - 2 / (9 * freedom) + z * math.sqrt(2 / (9 * freedom))) ** 1.5 for z in (-_Z, _Z))
            intervals[f"{letter}p"] = whole * low, whole * high
        sides = {f"{letter}p{side}": room / (3 * sigma) for side, room in rooms.items() if room is not None}
        worst = min(sides.values())
        reach = _Z * math.sqrt(1 / (9 * len(values)) + worst**2 / (2 * freedom))  # Bissell's
        indices |= sides | {f"{letter}pk": worst}
        intervals[f"{letter}pk"] = worst - reach, worst + reach
    if lsl is not None and usl is not None:
        aim = (lsl + usl) / 2 if target is None else target
        indices["Cpm"] = (usl - lsl) / (6 * math.hypot(within.value, mean - aim))
    beyond = (values < (-np.inf if lsl is None else lsl)) | (values > (np.inf if usl is None else usl))
    return Capability(len(values), mean, within.value, deviation, int(beyond.sum()), indices, intervals)
