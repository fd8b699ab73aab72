"""How a process's spread compares with its specification."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from flawlens.monitoring.baseline import Standard
from flawlens.runtime.arrays import Array
from flawlens.statistics import excess, shapes
from flawlens.statistics.control import Sigma
from flawlens.statistics.distributions import Z_95
from flawlens.statistics.shapes import Fit, Normal, Shape

CAPABLE = 1.33  #: the index from which a process is called so

_MILLION = 1e6
_THREE_SIGMAS = np.array([0.00135, 0.5, 0.99865])
_FEWEST_TESTED = 8
_FEWEST_FITTED = 20
_FEWEST_TO_GRADE = 20
_FEWEST_TO_DECIDE = 50  # readings, for a fitted tail to overrule the normal one
_NORMAL_LEVEL = 0.05
_FIT_LEVEL = 0.01
_SKEW_ERRORS = 1.5  # standard errors
_JACKKNIFE_GROUPS = 20


class PartsPerMillion(NamedTuple):
    below: float
    above: float

    @property
    def total(self) -> float:
        return self.below + self.above

    def to_dict(self) -> dict[str, float]:
        return self._asdict() | {"total": self.total}


class Indices(NamedTuple):
    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]  #: 95%


@dataclass(frozen=True, eq=False, kw_only=True)
class Capability:
    """The C indices take the short-term sigma, and the P indices the deviation of all readings."""

    values: Array  #: the readings in their order, none missing
    sizes: Array  #: of their subgroups
    within: Sigma
    standard: Standard
    uncertainty: float | None  #: standard, of the calibration. It is common to all readings, so it moves their mean.

    @property
    def readings(self) -> int:
        return len(self.values)

    @cached_property
    def normal(self) -> Normal:
        return Normal.fit(self.values)

    @property
    def short_term(self) -> Normal:
        return Normal(self.normal.mean, self.within.value)

    @cached_property
    def correlation(self) -> float:
        """Of neighbours, in a process that is known to wander. A sample's is too low by about (1 + 3r) / n."""
        found = excess.correlation(self.values) if self.standard.wander else 0.0
        return found and min(found + (1 + 3 * found) / self.readings, 1 - 2 / self.readings)

    @property
    def _worth_for_spread(self) -> float:
        """Of a reading, against an independent one."""
        return (1 - self.correlation**2) / (1 + self.correlation**2)

    @cached_property
    def _counted_outside(self) -> tuple[int, int]:
        lowest, highest = self.standard.allowed
        return int((self.values < lowest).sum()), int((self.values > highest).sum())

    @property
    def outside(self) -> int:
        return sum(self._counted_outside)

    @property
    def observed(self) -> PartsPerMillion:
        return PartsPerMillion(*(_MILLION * parts / self.readings for parts in self._counted_outside))

    def expected(self, shape: Shape) -> PartsPerMillion:
        sides = ((shape.below, self.standard.lsl), (shape.above, self.standard.usl))
        shares = (0.0 if limit is None else float(beyond(np.array([limit]))[0]) for beyond, limit in sides)
        return PartsPerMillion(*(_MILLION * share for share in shares))

    def _indices(self, name: str, middle: float, reach_down: float, reach_up: float) -> dict[str, float]:
        """With one limit, only those of that side."""
        lsl = self.standard.lsl
        usl = self.standard.usl
        sides = {}
        if lsl is not None:
            sides[f"{name}l"] = (middle - lsl) / reach_down
        if usl is not None:
            sides[f"{name}u"] = (usl - middle) / reach_up
        whole = {} if lsl is None or usl is None else {name: (usl - lsl) / (reach_down + reach_up)}
        return whole | sides | {f"{name}k": min(sides.values())}

    @cached_property
    def _normal_indices(self) -> Indices:
        mean = self.normal.mean
        overall = Sigma(self.normal.deviation, freedom=max(1, (self.readings - 1) * self._worth_for_spread))
        mean_variance = overall.value**2 if self.correlation else None
        values: dict[str, float] = {}
        intervals = {}
        for name, sigma in (("Cp", self.within), ("Pp", overall)):
            values |= self._indices(name, mean, 3 * sigma.value, 3 * sigma.value)
            if name in values:
                intervals[name] = _chi_squared_interval(values[name], sigma.freedom)
            intervals[f"{name}k"] = self._bissell_interval(values[f"{name}k"], sigma, mean_variance or sigma.value**2)
        if "Cp" in values:
            lowest, highest = self.standard.allowed
            aim = (lowest + highest) / 2 if self.standard.target is None else self.standard.target
            values["Cpm"] = (highest - lowest) / (6 * math.hypot(self.within.value, mean - aim))
        return Indices(values, intervals)

    def _bissell_interval(self, index: float, sigma: Sigma, variance: float) -> tuple[float, float]:
        of_mean = variance / self.readings * (1 + self.correlation) / (1 - self.correlation)
        of_mean += (self.uncertainty or 0) ** 2
        reach = Z_95 * math.sqrt(of_mean / (3 * sigma.value) ** 2 + index**2 / (2 * sigma.freedom))
        return index - reach, index + reach

    @property
    def indices(self) -> dict[str, float]:
        return self._normal_indices.values

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return self._normal_indices.intervals

    @cached_property
    def ordered(self) -> Array:
        return shapes.prepared(self.values)

    @cached_property
    def normality(self) -> Fit | None:
        return shapes.fit(Normal, self.ordered, self._worth_for_spread) if self.readings >= _FEWEST_TESTED else None

    @property
    def is_normal(self) -> bool:
        """Unless the readings show otherwise."""
        return self.normality is None or self.normality.p_value >= _NORMAL_LEVEL

    @property
    def _is_skewed(self) -> bool:
        """Flat or lumpy readings are not normal either, and a fit would give them a long tail that they lack."""
        scores = (self.ordered - self.ordered.mean()) / self.ordered.std()
        return bool(abs(np.mean(scores**3)) > _SKEW_ERRORS * math.sqrt(6 / len(scores)))

    @cached_property
    def _skewed_fits(self) -> list[Fit]:
        return shapes.skewed_fits(self.ordered, self._worth_for_spread)

    @cached_property
    def fitted(self) -> Fit | None:
        """The skewed distribution that takes the normal's place, if one is needed and fits."""
        if self.normality is None or self.is_normal or self.readings < _FEWEST_FITTED or not self._is_skewed:
            return None
        best = self._skewed_fits[0]
        return best if best.p_value >= _FIT_LEVEL and best.statistic < self.normality.statistic else None

    def _percentile_indices(self, shape: Shape) -> dict[str, float]:
        low, median, high = shape.quantiles(_THREE_SIGMAS).tolist()
        return self._indices("Pp", median, median - low, high - median)

    @cached_property
    def fitted_indices(self) -> Indices | None:
        """By the percentiles that stand for 3 sigmas.

        The readings seldom tell one family's far tail from another's, so the intervals span those of all that fit.
        """
        if self.fitted is None:
            return None
        rivals = [fit for fit in self._skewed_fits[1:] if fit.p_value >= _NORMAL_LEVEL]
        each = [self._jackknife(fit.shape) for fit in (self.fitted, *rivals)]
        spans = {name: (min(own[name][0] for own in each), max(own[name][1] for own in each)) for name in each[0]}
        return Indices(self._percentile_indices(self.fitted.shape), spans)

    def _jackknife(self, shape: Shape) -> dict[str, tuple[float, float]]:
        """The intervals of Pp and Ppk, from fits that each leave out one stretch of the readings."""
        from flawlens.statistics.distributions import t_quantile

        family = type(shape)
        values = self._percentile_indices(shape)
        sample = self.values[:: self.readings // (len(self.ordered) + 1) + 1]
        in_time = self.ordered[np.argsort(np.argsort(sample, kind="stable")) * len(self.ordered) // len(sample)]
        stretch = np.arange(len(sample)) * _JACKKNIFE_GROUPS // len(sample)
        refitted = [self._percentile_indices(family.fit(in_time[stretch != out])) for out in range(_JACKKNIFE_GROUPS)]
        intervals: dict[str, tuple[float, float]] = {}
        for name in (name for name in ("Pp", "Ppk") if name in values):
            variance = (_JACKKNIFE_GROUPS - 1) * np.var([one[name] for one in refitted])
            if name == "Ppk":
                variance += ((self.uncertainty or 0) / (3 * self.normal.deviation)) ** 2
            reach = t_quantile(_JACKKNIFE_GROUPS - 1, 0.975) * math.sqrt(variance)
            intervals[name] = (values[name] - reach, values[name] + reach)
        return intervals

    @property
    def _overruling(self) -> tuple[str, float] | None:
        """The index to go by in place of Cpk, with its name, where the readings are skewed or wander."""
        if self.normality and self.normality.p_value < _FIT_LEVEL and self.fitted and self.fitted_indices:
            _, highest = self.fitted_indices.intervals["Ppk"]
            if self.readings >= _FEWEST_TO_DECIDE or highest < 1:
                return f"Ppk by the fitted {self.fitted.shape.name}", self.fitted_indices.values["Ppk"]
        if self.standard.wander and self.readings >= _FEWEST_FITTED:
            return "Ppk", self.indices["Ppk"]
        return None

    @property
    def shortfall(self) -> tuple[str, float] | None:
        """The index that shows a process not to be capable, with its name. Under 1, it goes on making bad parts.

        One estimate is too noisy to go by, so it takes both Cpk and Ppk from enough readings, or Cpk's whole interval.
        """
        if self._overruling:
            return self._overruling if self._overruling[1] < 1 else None
        cpk = self.indices["Cpk"]
        _, highest_cpk = self.intervals["Cpk"]
        both_under = self.readings >= _FEWEST_TO_GRADE and max(cpk, self.indices["Ppk"]) < 1
        return ("Cpk", cpk) if both_under or highest_cpk < 1 else None

    @property
    def grade(self) -> str:
        if self.shortfall:
            return "not capable"
        if self.outside:
            return "out of specification"
        if self.readings < _FEWEST_TO_GRADE:
            return "too few readings"
        indices = [self.indices["Cpk"], self.indices["Ppk"]]
        if self.fitted_indices:
            indices.append(self.fitted_indices.values["Ppk"])
        index = self._overruling[1] if self._overruling else min(indices)
        if index < 1 or not (self.is_normal or self.fitted):
            return "doubtful"
        return "capable" if index >= CAPABLE else "marginal"

    def to_dict(self) -> dict[str, Any]:
        normality = self.normality
        return {
            "readings": self.readings,
            "subgroup_size": float(np.median(self.sizes)),
            "lsl": self.standard.lsl,
            "usl": self.standard.usl,
            "mean": self.normal.mean,
            "sigma": self.within.value,
            "deviation": self.normal.deviation,
            "outside": self.outside,
            "grade": self.grade,
            **self.indices,
            "intervals": self.intervals,
            "ppm": {
                "observed": self.observed.to_dict(),
                "expected_within": self.expected(self.short_term).to_dict(),
                "expected_overall": self.expected(self.normal).to_dict(),
            },
            "normality": normality
            and {"anderson_darling": normality.statistic, "p_value": normality.p_value, "normal": self.is_normal},
            "fitted": self._fitted_dict(),
        }

    def _fitted_dict(self) -> dict[str, Any] | None:
        if not (self.fitted and self.fitted_indices):
            return None
        shape, statistic, p_value = self.fitted
        return {
            "distribution": shape.name,
            "parameters": asdict(shape),
            "anderson_darling": statistic,
            "p_value": p_value,
            **self.fitted_indices.values,
            "intervals": self.fitted_indices.intervals,
            "ppm": self.expected(shape).to_dict(),
        }


def _chi_squared_interval(index: float, freedom: float) -> tuple[float, float]:
    """By Wilson and Hilferty's form of the quantiles, which spares `chart` the time that SciPy takes to load."""
    variance = 2 / (9 * freedom)
    low, high = (max(0, 1 - variance + z * math.sqrt(variance)) ** 1.5 for z in (-Z_95, Z_95))
    return index * low, index * high
