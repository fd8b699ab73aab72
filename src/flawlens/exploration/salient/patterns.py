"""The patterns that are looked for, each as a set of regression designs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from flawlens.exploration.salient.study import StudyFactor
from flawlens.runtime.arrays import Array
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
    refine: Callable[[Array, Array], Array] | None = None  #: or else better ones, from the scores and those


def of_factor(factor: StudyFactor, rng: np.random.Generator) -> list[Pattern]:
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
    alone = Pattern("stratum", factor.name, members[:, None], 2 * len(members), 1, None if together else terms)
    return [alone, *together]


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


def _gain(sums: Array, rows: Array, size: int) -> Array:
    """What a mean of their own explains, for sets of so many rows with these sums of centred scores."""
    return np.asarray(sums**2 / (rows * (size - rows)))


def best_shift(scores: Array) -> Pattern:
    """The one shift that fits best. It stands for a test of every place, of which neighbours nearly agree."""
    size = len(scores)
    before = np.arange(_FEWEST, size - _FEWEST + 1)
    gain = _gain(np.cumsum(scores - scores.mean())[before - 1], before, size)
    return Pattern("shift", "", (np.arange(size) >= before[gain.argmax()])[None, None] * 1.0, size, 2)


def best_stretch(scores: Array) -> Pattern:
    """The stretch that fits best, sought on a grid and then end by end. It stands for a test of every one."""
    sums, size = np.r_[0, np.cumsum(scores - scores.mean())], len(scores)
    starts = stops = np.unique(np.linspace(1, size - 1, 150).astype(int))
    for turn in range(5):
        lengths = stops - starts[:, None]
        gain = _gain(sums[stops] - sums[starts, None], lengths.clip(1), size) * (lengths >= _FEWEST)
        first, last = np.unravel_index(gain.argmax(), gain.shape)
        start, stop, every = starts[first], stops[last], np.arange(1, size)
        starts, stops = (every, stop[None]) if turn % 2 else (start[None], every)
    inside = (start <= np.arange(size)) & (np.arange(size) < stop)
    return Pattern("stretch", "", inside[None, None] * 1.0, size**2 / 3, 4)


def _best_region(points: Array, known: Array, scores: Array, rough: Array) -> Array:
    """The disc that fits best, of those about the middle of a rough region or about one of its places."""
    centred, inside = scores - scores.mean(), np.unique(points[rough[0] > 0], axis=0)
    best, middle = (0.0, rough), inside.mean(axis=0)
    for centre in (middle, *inside[:: len(inside) // 20 + 1], *(inside[:: len(inside) // 20 + 1] + middle) / 2):
        apart = np.where(known, np.square(points - centre).sum(axis=1), np.inf)
        order = np.argsort(apart)[: known.sum() // 2 + 1]
        sizes = np.flatnonzero(np.diff(apart[order]) > 1e-9) + 1
        if len(sizes := sizes[sizes >= _FEWEST]):
            gain = _gain(np.cumsum(centred[order])[sizes - 1], sizes, len(scores))
            near = apart <= apart[order[sizes[gain.argmax()] - 1]]
            best = max(best, (gain.max(), near[None] * 1.0), key=lambda option: option[0])
    return best[1]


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


def over_position(position: tuple[StudyFactor, ...], rows: Array) -> Iterator[Pattern]:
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
        designs = np.array(list(regions.values()), dtype=float)[:, None]
        yield Pattern("region", "", designs, 1.5 * len(regions), 3, refine=partial(_best_region, points, known))
