"""Scatter that a steady process has beyond the textbook's: points that follow their neighbours, and spread shares.

Both are found in the points' scores: each one's distance from the centre, in the textbook's standard errors.
"""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from flawlens.runtime.arrays import Array
from flawlens.statistics import control

#: Those for which a baseline keeps its widening. With 1, an EWMA is the points themselves.
SMOOTHINGS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0)

_FEWEST_POINTS = 20
_EVIDENCE = 2.33  # standard errors: 1 series of independent readings in 100 has as much
_LEAST_CORRELATION = 0.05  # a weaker one changes the limits too little to matter
_FALSE_CHANGE = 0.01  # the chance of taking a steady series' wander for a change
_MOST_CHANGES = 4
_FEWEST_RETURNS = 25  # a series' length over the longest memory that it can show to be steady
_SLOW_WAVES = 16  # half periods over the whole series: they can draw any drift, hump or few steps
_BLOCK = 5
_THREE_SIGMAS = 0.0027
_FALSE_DISPERSION = 3.09  # the normal score of 1 in 1,000


class Wander(Struct, frozen=True, kw_only=True):
    """How a steady process's points follow their neighbours. Baselines store it."""

    correlation: float
    worth: float  #: how many independent points would tell as much of the centre
    #: On the textbook's limits, for each of SMOOTHINGS.
    factors: Annotated[list[Annotated[float, Meta(ge=1)]], Meta(min_length=8, max_length=8)]

    def factor(self, smoothing: float) -> float:
        return float(np.interp(math.log(smoothing), np.log(SMOOTHINGS), self.factors))


def skewness(values: Array) -> float:
    """That of the values, if it is beyond chance; else 0."""
    offsets = values - values.mean()
    squares = np.square(offsets)
    if len(values) < _FEWEST_POINTS or not squares.any():
        return 0.0
    found = float(squares @ offsets / len(values) / squares.mean() ** 1.5)
    error = math.sqrt(6 * (len(values) - 2) / ((len(values) + 1) * (len(values) + 3)))
    return round(found, 3) if abs(found) > _EVIDENCE * error else 0.0


def correlation(values: Array, subgroup: Array | None = None) -> float:
    """That of neighbours by von Neumann's ratio, inside subgroups if there are any; 0 unless it is beyond chance."""
    present = ~np.isnan(values)
    values = values[present]
    subgroup = np.zeros(len(values), np.int64) if subgroup is None else subgroup[present]
    if len(values) < _FEWEST_POINTS:
        return 0.0
    points = control.points(values, subgroup)
    squares = np.nan_to_num(points.deviation) ** 2 * (points.size - 1)
    if not squares.any():
        return 0.0
    steps = np.diff(values)[np.diff(subgroup) == 0]
    found = 1 - float(steps @ steps / (2 * squares.sum()))
    variances = np.maximum(points.size - 2, 0) / np.maximum(points.size**2 - 1, 1)  # of each subgroup's own ratio
    error = math.sqrt(variances @ np.square(squares / squares.sum()))
    return found if error and found > max(_EVIDENCE * error, _LEAST_CORRELATION) else 0.0


def wander(scores: Array, inside_subgroups: float = 0.0, *, vouched: bool) -> Wander | None:
    """How much wider limits must be for these points, unless they are independent.

    A step or a trend also makes neighbours alike, and where nothing else does, the textbook's limits stand. Beyond
    that, all movement is usual in a stretch that the user has `vouched` for. In any other, only that is which comes
    and goes many times, so a lasting change raises alarms and does not widen the limits.
    """
    scores = scores[~np.isnan(scores)]
    if len(scores) < _FEWEST_POINTS / 2 or not (inside_subgroups or _follows(scores)):
        return None
    from flawlens.statistics.forecast import of_ewma
    from flawlens.statistics.serial import less_slow_waves

    steady = _less_changes(scores)
    telling = steady if vouched else less_slow_waves(steady, min(_SLOW_WAVES, len(scores) // 5))
    if steady.std() < 1e-9 * scores.std() or not (inside_subgroups or _follows(telling)):
        return None
    usual = scores if vouched else steady
    longest = len(scores) if vouched else len(scores) / _FEWEST_RETURNS
    smoothings = np.array(SMOOTHINGS)
    textbook = 3 * np.sqrt(smoothings / (2 - smoothings))
    factors = np.maximum(of_ewma(usual, smoothings, longest=longest).limits(_THREE_SIGMAS) / textbook, 1)
    of_points = max(0.0, float(1 - np.square(np.diff(usual)).mean() / (2 * usual.var(ddof=1))))
    return Wander(
        correlation=round(max(inside_subgroups, of_points), 3),
        worth=round(len(usual) * (1 - of_points) / (1 + of_points), 1),
        factors=factors.round(3).tolist(),
    )


def _follows(scores: Array) -> bool:
    """A slow wander under much noise shows little in neighbours, and better in the means of several."""
    blocks = scores[: len(scores) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    return bool(correlation(scores) or correlation(blocks.mean(axis=1)))


def _less_changes(scores: Array) -> Array:
    from flawlens.statistics.serial import SerialRegressions

    found = [np.ones(len(scores))]
    rest = scores - scores.mean()
    for _ in range(_MOST_CHANGES):
        shapes, looks = zip(*_likeliest_changes(rest), strict=True)
        p_values = SerialRegressions(np.array(shapes)[:, None], drift=True).p_values(rest) * looks
        if p_values.min() * len(shapes) > _FALSE_CHANGE:
            break
        found.append(shapes[p_values.argmin()])
        design = np.column_stack(found)
        rest = scores - design @ np.linalg.lstsq(design, scores)[0]
    return np.asarray(rest)


def _likeliest_changes(centred: Array) -> Iterator[tuple[Array, float]]:
    """A trend, a step, and a stretch at another level; each with about how many such were looked through."""
    size = len(centred)
    places = np.arange(size)
    yield places / size, 1

    sums = np.cumsum(centred)[:-1]
    step = np.argmax(np.abs(sums) / np.sqrt(places[1:] * (size - places[1:])))
    yield (places > step).astype(float), size / 2

    start, stop = sorted([sums.argmin(), sums.argmax()])
    if start < stop:
        yield ((places > start) & (places <= stop)).astype(float), 5 * size


def dispersion(scores: Array) -> control.Sigma | None:
    """Laney's factor on a p chart's limits, if the shares scatter more than a binomial's.

    A few bad lots are what the chart is there to show, so the excess must remain without the farthest points.
    """
    present = np.flatnonzero(~np.isnan(scores))
    if len(present) < _FEWEST_POINTS / 2:
        return None
    farthest = present[np.argsort(-np.abs(scores[present]))[: max(2, len(present) // 15)]]
    usual = scores.copy()
    usual[farthest] = np.nan
    trimmed = control.sigma(control.points(usual), control.Spread.MOVING_RANGE)
    if trimmed is None:
        return None
    variance = 2 / (9 * trimmed.freedom)  # Wilson and Hilferty's form of the chi-squared test
    if trimmed.value ** (2 / 3) < 1 - variance + _FALSE_DISPERSION * math.sqrt(variance):
        return None
    return control.sigma(control.points(scores), control.Spread.MOVING_RANGE)
