"""The patterns that are looked for, each as a set of regression designs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flawlens.arrays import Array
from flawlens.quality.salient.study import Factor
from flawlens.statistics.serial import normal_scores

_FEWEST = 3  # rows of a stratum, and on each side of a shift
_ONSETS = np.array([0.25, 0.4, 0.55, 0.7, 0.85])  # of a trend, as shares of the series
_MOST_TERMS, _MOST_LEVELS, _MOST_CENTRES = 30, 200, 25


@dataclass(frozen=True)
class Pattern:
    kind: str
    about: str
    designs: Array  #: alternative by term by row
    trials: float  #: how many tests its best alternative stands for
    cost: float = 0  #: the parameters that choosing the alternative takes, beside its terms
    whole: Array | None = None  #: the terms that describe it, if they are not those of the best alternative


def of_factor(factor: Factor, rng: np.random.Generator) -> list[Pattern]:
    """Each stratum against the rest and all of them together, or a correlation. Unknown values count as average."""
    values, known = factor.values, ~np.isnan(factor.values)
    if len(np.unique(values[known])) < 2:
        return []
    if factor.levels is None:
        scores, plain = np.zeros((2, len(values)))
        tied = np.unique(values[known], return_inverse=True)[1]
        scores[known] = (np.bincount(tied, normal_scores(values[known], rng)) / np.bincount(tied))[tied]
        plain[known] = values[known] - values[known].mean()
        return [Pattern("correlation", factor.name, scores[None, None], 1, whole=np.array([scores, plain]))]
    sizes = np.bincount(values[known].astype(int))
    levels = [level for level in np.argsort(-sizes, kind="stable")[:_MOST_LEVELS] if sizes[level] >= _FEWEST]
    members = (values == np.array(levels)[:, None]).astype(float)
    if len(members) < 2:
        return []
    terms = members[1:] if members.sum() == len(values) else members
    if len(members) == 2:
        return [Pattern("stratum", factor.name, (members[:1] - members[1:])[None], 1, whole=terms)]
    together = [Pattern("stratum", factor.name, terms[None], 2, whole=terms)] * (len(terms) <= _MOST_TERMS)
    return [Pattern("stratum", factor.name, members[:, None], 2 * len(members), whole=terms), *together]


def in_time(rows: Array) -> list[Pattern]:
    """Trends, shifts at even steps, and stretches from a half down to a sixteenth of these `rows`."""
    size, place = len(rows), np.arange(len(rows))
    if size < 4 * _FEWEST:
        return []
    cuts = np.unique(np.linspace(0, size, 13).round().clip(_FEWEST, size - _FEWEST))
    spans = [
        (first / parts / 2, (first + 2) / parts / 2)
        for parts in (2, 4, 8, 16)
        for first in range(1, 2 * parts - 2)
        if size >= 2 * _FEWEST * parts
    ]
    stretches = np.array([(start * size <= place) & (place < stop * size) for start, stop in spans], dtype=float)
    return [
        Pattern("trend", "", rows[None, None] / rows[-1], 4),
        Pattern("trend", "", (rows / rows[-1] - _ONSETS[:, None, None]).clip(0), 3 * len(_ONSETS), 1.5),
        Pattern("shift", "", (place >= cuts[:, None, None]).astype(float), 2 * len(cuts), 2),
        Pattern("stretch", "", stretches[:, None], 4 * len(spans), 4),
    ]


def best_shift(scores: Array) -> Pattern:
    """The one shift that fits best. It stands for a test of every place, of which neighbours nearly agree."""
    size = len(scores)
    before = np.arange(_FEWEST, size - _FEWEST + 1)
    gain = np.cumsum(scores - scores.mean())[before - 1] ** 2 / (before * (size - before))
    return Pattern("shift", "", (np.arange(size) >= before[gain.argmax()])[None, None] * 1.0, size, 2)


def best_stretch(scores: Array, rough: Array) -> Array:
    """A stretch, with each end moved to where it fits best."""
    sums, size = np.r_[0, np.cumsum(scores - scores.mean())], len(scores)
    start, stop = np.flatnonzero(rough)[[0, -1]] + (0, 1)
    for _ in range(3):
        ends = np.arange(start + _FEWEST, size)
        stop = ends[np.argmax((sums[ends] - sums[start]) ** 2 / ((ends - start) * (size - ends + start)))]
        ends = np.arange(1, stop - _FEWEST + 1)
        start = ends[np.argmax((sums[stop] - sums[ends]) ** 2 / ((stop - ends) * (size - stop + ends)))]
    return np.array([(start <= np.arange(size)) & (np.arange(size) < stop)], dtype=float)


def best_cycle(scores: Array, rows: Array) -> tuple[Pattern, float]:
    """The sine wave of three or more turns that stands highest above nearby frequencies, and its period in rows."""
    span = rows[-1] + 1
    spaced = np.zeros(4 * span)
    spaced[rows] = scores - scores.mean()
    power = np.abs(np.fft.rfft(spaced)) ** 2
    sums, place = np.r_[0, np.cumsum(np.log(power + 1e-12))], np.arange(len(power))
    reach = np.clip(place, 32, max(32, span // 4))
    low, high = (place - reach).clip(0), (place + reach).clip(max=len(power))
    floor = np.exp((sums[high] - sums[low]) / (high - low))
    period = 4 * span / (12 + np.argmax((power / np.maximum(floor, np.median(power)))[12:]))
    angle = 2 * np.pi * rows / period
    terms = [np.cos(angle), np.sin(angle)][: 1 + (period > 2)]
    return Pattern("cycle", "", np.array(terms)[None], 3 * span, 2), float(period)


def over_position(position: tuple[Factor, ...], rows: Array) -> Iterator[Pattern]:
    """A slope along each coordinate, and the rows near each of some centres."""
    points = np.column_stack([coordinate.values[rows] for coordinate in position])
    known = ~np.isnan(points).any(axis=1)
    places = np.unique(points[known], axis=0)
    if len(places) < 3:
        return
    scale = np.maximum(places.std(axis=0), 1e-300)
    points, places = np.where(known[:, None], points - points[known].mean(axis=0), 0) / scale, places / scale
    for coordinate, values in zip(position, points.T, strict=True):
        yield Pattern("gradient", coordinate.name, values[None, None], 3 * len(position))
    apart = np.where(known, np.square(points).sum(axis=1), np.inf)
    centre, nearest, regions = apart.argmin(), np.where(known, np.inf, 0), {}
    for _ in range(min(len(places), _MOST_CENTRES)):  # each centre is the farthest from those before
        apart = np.where(known, np.square(points - points[centre]).sum(axis=1), np.inf)
        for reach in (0, *np.quantile(apart[known], (1 / 32, 1 / 12, 1 / 4), method="lower")):
            if _FEWEST <= (near := apart <= reach).sum() <= known.sum() / 2:
                regions[near.tobytes()] = near
        nearest = np.minimum(nearest, apart)
        centre = nearest.argmax()
    if regions:
        yield Pattern("region", "", np.array(list(regions.values()), dtype=float)[:, None], 1.5 * len(regions), 3)
