"""Whether readings are normal, and which skewed distribution fits them if not. SciPy loads only for the latter."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.statistics.rounding import step_of

_MOST_READINGS = 5000  # with more, a test rejects what is normal for every purpose
_COARSE = 0.2  # of the standard deviation: a wider step of the gauge would fail any test by itself
_THRESHOLDS = np.geomspace(0.03, 30, 40)  # standard deviations from the nearest reading
_COST_OF_THRESHOLD = 0.25  # in Anderson and Darling's statistic: a third parameter must earn its place


@dataclass(frozen=True)
class Shape:
    """A distribution. Its fields are its parameters."""

    name: ClassVar[str]

    @classmethod
    def fit(cls, values: Array) -> Self:
        raise NotImplementedError

    def below(self, values: Array) -> Array:
        """The share that lies under each value."""
        raise NotImplementedError

    def above(self, values: Array) -> Array:
        return 1 - self.below(values)

    def quantiles(self, shares: Array) -> Array:
        raise NotImplementedError


def _normal_below(scores: Array) -> Array:
    return np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in scores.tolist()])


def normal_scores(shares: Array) -> Array:
    from statistics import NormalDist

    return np.array([NormalDist().inv_cdf(share) for share in shares.tolist()])


@dataclass(frozen=True)
class Normal(Shape):
    name = "normal"

    mean: float
    deviation: float

    @classmethod
    def fit(cls, values: Array) -> Self:
        return cls(float(values.mean()), float(values.std(ddof=1)))

    def below(self, values: Array) -> Array:
        return _normal_below((values - self.mean) / self.deviation)

    def above(self, values: Array) -> Array:
        return _normal_below((self.mean - values) / self.deviation)

    def quantiles(self, shares: Array) -> Array:
        return self.mean + self.deviation * normal_scores(shares)


@dataclass(frozen=True)
class Lognormal(Shape):
    """The logarithm of the distance from the threshold is normal. The tail lies on that `side` of it, 1 or -1."""

    name = "lognormal"

    log_mean: float
    log_deviation: float
    threshold: float = 0.0
    side: int = 1

    @classmethod
    def fit(cls, values: Array) -> Self:
        logs = np.log(values)
        return cls(float(logs.mean()), float(logs.std()))

    def below(self, values: Array) -> Array:
        logs = np.log(np.maximum(self.side * (values - self.threshold), 1e-300))
        return _normal_below(self.side * (logs - self.log_mean) / self.log_deviation)

    def quantiles(self, shares: Array) -> Array:
        logs = self.log_mean + self.side * self.log_deviation * normal_scores(shares)
        return np.asarray(self.threshold + self.side * np.exp(logs))


@dataclass(frozen=True)
class ShiftedLognormal(Lognormal):
    name = "shifted lognormal"

    @classmethod
    def fit(cls, values: Array) -> Self:
        """The likeliest threshold on a grid, which keeps off the nearest reading, where the likelihood has a pole."""
        side = 1 if np.mean((values - values.mean()) ** 3) >= 0 else -1
        thresholds = (side * values).min() - _THRESHOLDS * values.std()
        logs = np.log(side * values - thresholds[:, None])
        best = np.argmin(np.log(logs.std(axis=1)) + logs.mean(axis=1))
        return cls(float(logs[best].mean()), float(logs[best].std()), float(side * thresholds[best]), side)


@dataclass(frozen=True)
class Weibull(Shape):
    name = "Weibull"

    shape: float
    scale: float

    @classmethod
    def fit(cls, values: Array) -> Self:
        """By maximum likelihood, with Newton's method from the shape that the logarithms' spread gives."""
        logs = np.log(values / values.max())
        shape = 1.28 / logs.std()
        for _ in range(8):
            weights = np.exp(shape * logs)
            centre = np.average(logs, weights=weights)
            slope = np.average(np.square(logs - centre), weights=weights) + shape**-2
            shape = max(shape / 2, shape - (centre - logs.mean() - 1 / shape) / slope)
        return cls(float(shape), float(values.max() * np.exp(shape * logs).mean() ** (1 / shape)))

    def below(self, values: Array) -> Array:
        powers = self.shape * np.log(np.maximum(values / self.scale, 1e-300))
        return np.asarray(-np.expm1(-np.exp(np.minimum(powers, 50))))

    def quantiles(self, shares: Array) -> Array:
        return np.asarray(self.scale * (-np.log1p(-shares)) ** (1 / self.shape))


@dataclass(frozen=True)
class Gamma(Shape):
    name = "gamma"

    shape: float
    scale: float

    @classmethod
    def fit(cls, values: Array) -> Self:
        """By Minka's closed form, which is within 1.5% of maximum likelihood."""
        gap = max(float(-np.log(values / values.mean()).mean()), 1e-15)
        shape = (3 - gap + math.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        return cls(shape, float(values.mean()) / shape)

    def below(self, values: Array) -> Array:
        from scipy.special import gammainc

        return np.asarray(gammainc(self.shape, np.maximum(values, 0) / self.scale))

    def quantiles(self, shares: Array) -> Array:
        from scipy.special import gammaincinv

        return np.asarray(self.scale * gammaincinv(self.shape, shares))


class Fit(NamedTuple):
    shape: Shape
    statistic: float  #: Anderson and Darling's
    p_value: float  #: by the normal's table, which is near enough for the others


def prepared(values: Array) -> Array:
    """The readings in rising order, at most so many. Those of a coarse gauge are spread evenly over its step."""
    ordered = np.sort(values)
    step = step_of(ordered)
    is_bounded = ordered[0] == 0
    if step > _COARSE * ordered.std() or (step and is_bounded):
        _, first, level, ties = np.unique(ordered, return_index=True, return_inverse=True, return_counts=True)
        ordered = ordered + step * ((np.arange(len(ordered)) - first[level] + 0.5) / ties[level] - 0.5)
        if is_bounded:
            ordered[level == 0] = (ordered[level == 0] + step / 2) / 2
    if len(ordered) <= _MOST_READINGS:
        return ordered
    return np.asarray(ordered[((np.arange(_MOST_READINGS) + 0.5) * len(ordered) / _MOST_READINGS).astype(int)])


def fit(family: type[Shape], ordered: Array, worth: float = 1.0) -> Fit:
    """`worth` is that of a reading, against an independent one."""
    shape = family.fit(ordered)
    size = len(ordered)
    below = np.clip(shape.below(ordered), 1e-15, 1 - 1e-15)
    statistic = float(-size - np.mean((2 * np.arange(size) + 1) * (np.log(below) + np.log1p(-below[::-1]))))
    return Fit(shape, statistic, _p_value(worth * statistic * (1 + 0.75 / size + 2.25 / size**2)))


def skewed_fits(ordered: Array, worth: float = 1.0) -> list[Fit]:
    """The best first."""
    families: list[type[Shape]] = [Lognormal, Weibull, Gamma] if ordered[0] > 0 else []
    fits = [fit(family, ordered, worth) for family in (*families, ShiftedLognormal)]
    return sorted(fits, key=lambda one: one.statistic + _COST_OF_THRESHOLD * isinstance(one.shape, ShiftedLognormal))


def _p_value(statistic: float) -> float:
    """D'Agostino and Stephens's formulas, for a normal whose mean and deviation were estimated."""
    if statistic >= 0.6:
        statistic = min(statistic, 100)
        return math.exp(1.2937 - 5.709 * statistic + 0.0186 * statistic**2)
    if statistic >= 0.34:
        return math.exp(0.9177 - 4.279 * statistic - 1.38 * statistic**2)
    if statistic >= 0.2:
        return 1 - math.exp(-8.318 + 42.796 * statistic - 59.938 * statistic**2)
    return 1 - math.exp(-13.436 + 101.14 * statistic - 223.73 * statistic**2)
