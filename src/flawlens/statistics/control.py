"""Control charts: points from readings, sigma from points, and each chart's statistic and limits."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from flawlens.runtime.arrays import Array

EXACT_FREEDOM = 1e6  #: of a sigma that is known

_MOVING_RANGE_CORRELATION = 0.224  # of neighbours, which share a reading
_SAMPLED_REACHES = 500  # enough for their mean chance of an alarm


class Spread(StrEnum):
    """A measure of the spread within a point."""

    MOVING_RANGE = "moving range"
    RANGE = "range"
    DEVIATION = "standard deviation"


ESTIMATORS = {
    Spread.MOVING_RANGE: "the mean moving range over d2",
    Spread.RANGE: "the mean of the subgroups' ranges over d2",
    Spread.DEVIATION: "the mean of the subgroups' standard deviations over c4",
}


class Points(NamedTuple):
    """Subgroups in order, or single readings. One with no reading has size 0 and no mean."""

    size: Array
    mean: Array
    range: Array
    deviation: Array

    def part(self, start: int, stop: int | None) -> "Points":
        return Points(*(column[start:stop] for column in self))

    def centre(self) -> float:
        """The mean of all readings. Taken about the first, so that a constant series gives that constant exactly."""
        means = self.mean[self.size > 0]
        sizes = self.size[self.size > 0]
        return float(means[0] + (means - means[0]) @ sizes / sizes.sum())


@dataclass(frozen=True, kw_only=True)
class Track:
    """One chart. Where there is no reading, there is no statistic and no alarm."""

    statistic: Array
    centre: Array
    lower: Array
    upper: Array
    alarm: Array


class Sigma(NamedTuple):
    value: float
    freedom: float  #: of a sample's standard deviation that would be as precise


def points(values: Array, subgroup: Array | None = None) -> Points:
    """Summarise readings, of which NaN is a missing one, by their subgroup's number from 0."""
    present = ~np.isnan(values)
    if subgroup is None or np.array_equal(subgroup, np.arange(len(values))):
        no_spread = np.full(len(values), np.nan)
        return Points(size=present.astype(np.int64), mean=values, range=no_spread, deviation=no_spread)
    total = int(subgroup.max()) + 1
    values = values[present]
    subgroup = subgroup[present]
    size = np.bincount(subgroup, minlength=total)
    low = np.full(total, np.nan)
    high = np.full(total, np.nan)
    np.fmin.at(low, subgroup, values)
    np.fmax.at(high, subgroup, values)
    mean = low + np.bincount(subgroup, values - low[subgroup], total) / np.maximum(size, 1)  # exact for equal readings
    squares = np.bincount(subgroup, np.square(values - mean[subgroup]), total)
    freedom = np.where(size > 1, size - 1, np.nan)
    return Points(
        size=size, mean=mean, range=np.where(size > 1, high - low, np.nan), deviation=np.sqrt(squares / freedom)
    )


@cache
def range_constants(size: int) -> tuple[float, float]:
    """d2 and d3: the mean and deviation of the range of so many normal values.

    d2 has the three decimals of the standard tables, so that limits agree with those of other software.
    """
    grid, step = np.linspace(-8, 8, 401, retstep=True)
    below = np.array([math.erfc(-x / math.sqrt(2)) / 2 for x in grid])
    # The chance that the range covers both of two values. Its integral over all pairs is the range's mean square.
    covers = 1 - below**size - (1 - below[:, None]) ** size + np.maximum(below - below[:, None], 0) ** size
    mean = float(np.trace(covers) * step)
    square = float((2 * np.triu(covers).sum() - np.trace(covers)) * step**2) - step**2 / 6
    return round(mean, 3), math.sqrt(square - mean**2)


def deviation_constants(size: int) -> tuple[float, float]:
    """c4, the mean of the standard deviation of so many normal values, and its own deviation."""
    c4 = math.sqrt(2 / (size - 1)) * math.exp(math.lgamma(size / 2) - math.lgamma((size - 1) / 2))
    return c4, math.sqrt(max(0, 1 - c4**2))


def _spreads(data: Points, by: Spread) -> tuple[Array, Array, Array]:
    """Each point's spread, and that spread's mean and deviation where sigma is 1. No moving range spans a gap."""
    if by is Spread.MOVING_RANGE:
        mean, deviation = np.outer(range_constants(2), np.ones(len(data.mean)))
        return np.abs(np.diff(data.mean, prepend=np.nan)), mean, deviation
    constants = range_constants if by is Spread.RANGE else deviation_constants
    sizes, size_of = np.unique(data.size, return_inverse=True)
    by_size = np.array([constants(int(size)) if size > 1 else (np.nan, np.nan) for size in sizes])
    mean, deviation = by_size[size_of].T
    spread = data.range if by is Spread.RANGE else data.deviation
    return spread, mean, deviation


def sigma(data: Points, by: Spread) -> Sigma | None:
    """The short-term standard deviation of one reading, if any point has a spread."""
    spread, mean, deviation = _spreads(data, by)
    known = ~np.isnan(spread)
    if not known.any():
        return None
    relative_variance = float(np.square(deviation / mean)[known].sum()) / int(known.sum()) ** 2
    if by is Spread.MOVING_RANGE:
        relative_variance *= 1 + 2 * _MOVING_RANGE_CORRELATION
    return Sigma(float((spread / mean)[known].mean()), freedom=max(1.0, 0.5 / relative_variance))


def _track(
    statistic: Array, centre: Array | float, reach: Array, *, low: float = -np.inf, high: float = np.inf
) -> Track:
    lower = np.maximum(centre - reach, low)
    upper = np.minimum(centre + reach, high)
    slack = 1e-9 * reach  # a point on its limit is inside, however the two were rounded
    alarm = (statistic < lower - slack) | (statistic > upper + slack)
    return Track(statistic=statistic, centre=np.full(len(statistic), centre), lower=lower, upper=upper, alarm=alarm)


def _sizes(data: Points) -> Array:
    return np.where(data.size > 0, data.size, np.nan)


def means(data: Points, centre: float, sigma: float, width: float) -> Track:
    """Shewhart's chart of individuals or of subgroups' means."""
    return _track(data.mean, centre, width * sigma / np.sqrt(_sizes(data)))


def spreads(data: Points, by: Spread, sigma: float, width: float) -> Track:
    spread, mean, deviation = _spreads(data, by)
    return _track(spread, mean * sigma, width * deviation * sigma, low=0)


def shares(data: Points, centre: float, width: float) -> Track:
    """The p chart: each point's mean is its share of failures."""
    return _track(data.mean, centre, width * np.sqrt(centre * (1 - centre) / _sizes(data)), low=0, high=1)


def ewma(data: Points, centre: float, sigma: float, width: float, smoothing: float, *, steady: bool = False) -> Track:
    """Equations 12 to 14. The variance has a recursion of its own, which stays exact for unequal subgroups."""
    present = data.size > 0
    variances = smoothing / (2 - smoothing) / data.size[present]  # where each size would settle
    statistic = np.full(len(present), np.nan)
    statistic[present] = centre + _smoothed(data.mean[present] - centre, smoothing, 0)
    start = variances[0] if steady and len(variances) else 0
    variance = np.full(len(present), np.nan)
    variance[present] = _smoothed(variances, smoothing * (2 - smoothing), start)
    return _track(statistic, centre, width * sigma * np.sqrt(variance))


def _smoothed(values: Array, weight: float, start: float) -> Array:
    return pl.Series(np.append(float(start), values)).ewm_mean(alpha=weight, adjust=False).to_numpy()[1:]


def chance_alarms(
    reaches: Array, width: float, *, readings: int | None, freedom: float | None, skewness: float = 0.0
) -> float:
    """How many new points of a steady process, with this `skewness`, lie outside limits that are `reaches` sigmas off.

    A centre estimated from so many `readings`, and a sigma with so much `freedom`, make that many times more likely.
    """
    if not len(reaches):
        return 0.0
    sample = reaches[:: len(reaches) // _SAMPLED_REACHES + 1]
    centre_variance = 1 / readings if readings else 0
    t = sample / np.sqrt(np.square(sample / width) + centre_variance)
    t = np.abs(unskewed(np.concatenate([t, -t]), skewness))
    if freedom:  # Wallace's normal equivalent of Student's t, for a sigma that is unbiased
        t *= 1 + 1 / (4 * freedom)
        t = (8 * freedom + 1) / (8 * freedom + 3) * np.sqrt(freedom * np.log1p(t * t / freedom))
    return len(reaches) * float(np.mean([math.erfc(z / math.sqrt(2)) for z in t]))


def unskewed(scores: Array, skewness: float) -> Array:
    """The normal scores that are as rare as these of a gamma distribution, after Wilson and Hilferty."""
    if not skewness:
        return scores
    return np.asarray(6 / skewness * (np.cbrt(1 + skewness * scores / 2) - 1) + skewness / 6)


def onset(track: Track, alarm: int) -> int:
    """The point since which an EWMA has stayed on the side of this alarm: an estimate of when the change began."""
    side = (track.statistic - track.centre)[: alarm + 1]
    crossed = np.flatnonzero(side * side[alarm] <= 0)
    start = int(crossed[-1]) + 1 if len(crossed) else 0
    return start + int(np.isnan(side[start:]).argmin())
