"""How a process's spread compares with its specification."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.control import Sigma

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True, kw_only=True)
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
    values: Array, within: Sigma | None, *, lsl: float | None, usl: float | None, target: float | None = None
) -> Capability | None:
    """None where the readings do not vary. With one limit, only the indices of that side."""
    if not within or not within.value:
        return None
    values = values[~np.isnan(values)]
    mean = float(values.mean())
    overall = Sigma(float(values.std(ddof=1)), freedom=len(values) - 1)
    room = {}  # from the mean to each limit
    outside = 0
    if lsl is not None:
        room["l"] = mean - lsl
        outside += int((values < lsl).sum())
    if usl is not None:
        room["u"] = usl - mean
        outside += int((values > usl).sum())

    indices = {}
    intervals = {}
    for name, sigma in (("Cp", within), ("Pp", overall)):
        if lsl is not None and usl is not None:
            indices[name] = (usl - lsl) / (6 * sigma.value)
            intervals[name] = _chi_squared_interval(indices[name], sigma.freedom)
        sides = {f"{name}{side}": distance / (3 * sigma.value) for side, distance in room.items()}
        worst = min(sides.values())
        indices |= sides | {f"{name}k": worst}
        intervals[f"{name}k"] = _bissell_interval(worst, len(values), sigma.freedom)
    if lsl is not None and usl is not None:
        aim = (lsl + usl) / 2 if target is None else target
        indices["Cpm"] = (usl - lsl) / (6 * math.hypot(within.value, mean - aim))
    return Capability(
        readings=len(values),
        mean=mean,
        sigma=within.value,
        deviation=overall.value,
        outside=outside,
        indices=indices,
        intervals=intervals,
    )


def _chi_squared_interval(index: float, freedom: float) -> tuple[float, float]:
    """By Wilson and Hilferty's form of the quantiles, which spares `chart` the time that SciPy takes to load."""
    variance = 2 / (9 * freedom)
    low, high = (max(0, 1 - variance + z * math.sqrt(variance)) ** 1.5 for z in (-_Z, _Z))
    return index * low, index * high


def _bissell_interval(index: float, readings: int, freedom: float) -> tuple[float, float]:
    reach = _Z * math.sqrt(1 / (9 * readings) + index**2 / (2 * freedom))
    return index - reach, index + reach
