"""The patterns that are looked for, each as a set of regression designs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from flawlens.exploration.salient.hypothesis import EffectKind
from flawlens.exploration.salient.study import StudyFactor
from flawlens.runtime.arrays import Array
from flawlens.statistics.serial import normal_scores

FEWEST_IN_STRATUM = 3  #: rows; as many must lie on each side of a shift, and in a stretch or a region
_MOST_LEVELS = 200
_MOST_TERMS = 30  # more strata than this are only tested one by one

_ONSETS = np.array([0.25, 0.4, 0.55, 0.7, 0.85])  # of a trend, as shares of the series
_EVEN_SHIFTS = 12  # parts into which the fixed shifts cut the series
_STRETCH_GRID = 150  # places at which a stretch's ends are sought first
_STRETCH_ROUNDS = 5
_PADDING = 4  # frequencies tried for each that the series resolves
_FEWEST_TURNS = 3
_NEARBY = 32  # the fewest frequencies on each side that give the floor under a peak

_MOST_CENTRES = 25
_REGION_SHARES = (1 / 32, 1 / 12, 1 / 4)  # of the rows, beside those at the centre itself
_CENTRES_REFINED = 20


@dataclass(frozen=True, kw_only=True)
class Pattern:
    kind: EffectKind
    designs: Array  #: alternative by term by row
    trials: float  #: how many tests its best alternative stands for
    about: str = ""  #: the factor or the coordinate
    choices: float = 0  #: the parameters that choosing the alternative takes, beside its terms
    period: float = 0.0  #: of a cycle, in rows
    places: Sequence[int] = ()  #: of its steps, if each was tested alone
    whole: Array | None = None  #: the terms that describe it, if they are not those of the best alternative
    refine: Callable[[Array, Array], Array] | None = None  #: or else better ones, from the scores and those

    def terms(self, best: Array, scores: Array) -> Array:
        """The terms that describe it, given its `best` alternative."""
        if self.refine:
            return self.refine(scores, best)
        return best if self.whole is None else self.whole


def _single(term: Array) -> Array:
    """The designs of a pattern with one alternative of one term."""
    return term[None, None].astype(float)


def _alternatives(terms: Array) -> Array:
    """The designs of a pattern in which each of these terms is an alternative."""
    return terms[:, None].astype(float, copy=False)


def _gain(sums: Array, rows: Array, size: int) -> Array:
    """What a mean of their own explains, for sets of so many rows with these sums of centred scores."""
    return np.asarray(sums**2 / (rows * (size - rows)))


def of_factor(factor: StudyFactor, rng: np.random.Generator) -> list[Pattern]:
    """Each stratum against the rest and all of them together, or a correlation. Unknown values count as average."""
    if len(np.unique(factor.values[~np.isnan(factor.values)])) < 2:
        return []
    if factor.levels is None:
        return [_correlation(factor, rng)]
    return _strata(factor)


def tied_scores(values: Array, rng: np.random.Generator) -> Array:
    """Normal scores, of which equal values share their mean, and 0 for an unknown value."""
    known = ~np.isnan(values)
    tie = np.unique(values[known], return_inverse=True)[1]
    means = np.bincount(tie, normal_scores(values[known], rng)) / np.bincount(tie)
    scores = np.zeros(len(values))
    scores[known] = means[tie]
    return scores


def _correlation(factor: StudyFactor, rng: np.random.Generator) -> Pattern:
    """It is tested on the ranks, and described by the values as well."""
    scores = tied_scores(factor.values, rng)
    centred = np.nan_to_num(factor.values - np.nanmean(factor.values))
    whole = np.array([scores, centred])
    return Pattern(kind="correlation", about=factor.name, designs=_single(scores), trials=1, whole=whole)


def _strata(factor: StudyFactor) -> list[Pattern]:
    sizes = np.bincount(factor.values[~np.isnan(factor.values)].astype(int))
    largest = np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]
    levels = largest[sizes[largest] >= FEWEST_IN_STRATUM]
    if len(levels) < 2:
        return []
    members = (factor.values == levels[:, None]).astype(float)
    covers_all = members.sum() == len(factor.values)
    terms = members[1:] if covers_all else members  # else the intercept would repeat them

    stratum = partial(Pattern, kind="stratum", about=factor.name)
    if len(levels) == 2:
        return [stratum(designs=_single(members[0] - members[1]), trials=1, whole=terms)]
    one_by_one = partial(stratum, designs=_alternatives(members), trials=2 * len(levels), choices=1)
    if len(terms) > _MOST_TERMS:
        return [one_by_one(whole=terms)]
    return [one_by_one(), stratum(designs=terms[None], trials=2, whole=terms)]


def in_time(rows: Array) -> list[Pattern]:
    """Trends, shifts at even steps, and stretches from a half down to a sixteenth of these `rows`."""
    size = len(rows)
    if size < 4 * FEWEST_IN_STRATUM:
        return []
    elapsed = rows / rows[-1]
    ramps = (elapsed - _ONSETS[:, None]).clip(0)
    cuts = np.linspace(0, size, _EVEN_SHIFTS + 1).round()
    cuts = np.unique(cuts.clip(FEWEST_IN_STRATUM, size - FEWEST_IN_STRATUM))
    shifts = np.arange(size) >= cuts[:, None]
    stretches = np.array(list(_even_stretches(size)))
    return [
        Pattern(kind="trend", designs=_single(elapsed), trials=4),
        Pattern(kind="trend", designs=_alternatives(ramps), trials=3 * len(ramps), choices=1.5),
        Pattern(kind="shift", designs=_alternatives(shifts), trials=2 * len(shifts), choices=2),
        Pattern(kind="stretch", designs=_alternatives(stretches), trials=4 * len(stretches), choices=4),
    ]


def _even_stretches(size: int) -> Iterator[Array]:
    """Stretches of each length, which overlap by half and touch neither end."""
    place = np.arange(size)
    for halves in (4, 8, 16, 32):
        if size >= FEWEST_IN_STRATUM * halves:
            for first in range(1, halves - 2):
                yield (first / halves * size <= place) & (place < (first + 2) / halves * size)


def best_shift(scores: Array) -> Pattern:
    """The one shift that fits best. It stands for a test of every place, of which neighbours nearly agree."""
    size = len(scores)
    before = np.arange(FEWEST_IN_STRATUM, size - FEWEST_IN_STRATUM + 1)
    gain = _gain(np.cumsum(scores - scores.mean())[before - 1], before, size)
    after = np.arange(size) >= before[gain.argmax()]
    return Pattern(kind="shift", designs=_single(after), trials=size, choices=2)


def best_stretch(scores: Array) -> Pattern:
    """The stretch that fits best, sought on a grid and then end by end. It stands for a test of every one."""
    size = len(scores)
    place = np.arange(size)
    sums = np.r_[0, np.cumsum(scores - scores.mean())]
    starts = stops = np.unique(np.linspace(1, size - 1, _STRETCH_GRID).astype(int))
    for turn in range(_STRETCH_ROUNDS):
        lengths = stops - starts[:, None]
        gain = _gain(sums[stops] - sums[starts, None], lengths.clip(1), size)
        gain[lengths < FEWEST_IN_STRATUM] = 0
        first, last = np.unravel_index(gain.argmax(), gain.shape)
        start = starts[first]
        stop = stops[last]
        starts = place[1:] if turn % 2 else start[None]
        stops = stop[None] if turn % 2 else place[1:]
    inside = (start <= place) & (place < stop)
    return Pattern(kind="stretch", designs=_single(inside), trials=size**2 / 3, choices=4)


def at_steps(places: list[int], size: int) -> Pattern:
    """A level between each two of these places, which have had their tests."""
    terms = np.arange(size) >= np.array(places)[:, None]
    return Pattern(kind="shift", designs=terms[None].astype(float), trials=1, choices=2 * len(places), places=places)


def best_cycle(scores: Array, rows: Array) -> Pattern:
    """The sine wave of three or more turns that stands highest above nearby frequencies."""
    span = rows[-1] + 1
    padded = np.zeros(_PADDING * span)
    padded[rows] = scores - scores.mean()
    power = np.abs(np.fft.rfft(padded)) ** 2
    prominence = power / np.maximum(_floor(power, span), np.median(power))
    slowest = _FEWEST_TURNS * _PADDING
    period = float(len(padded) / (slowest + np.argmax(prominence[slowest:])))
    angle = 2 * np.pi * rows / period
    terms = [np.cos(angle)]
    if period > 2:  # at every second row, the sine is 0 throughout
        terms.append(np.sin(angle))
    return Pattern(kind="cycle", designs=np.array([terms]), trials=3 * span, choices=2, period=period)


def _floor(power: Array, span: int) -> Array:
    """The geometric mean of the power near each frequency."""
    sums = np.r_[0, np.cumsum(np.log(power + 1e-12))]
    frequency = np.arange(len(power))
    reach = np.clip(frequency, _NEARBY, max(_NEARBY, span // 4))
    low = (frequency - reach).clip(0)
    high = (frequency + reach).clip(max=len(power))
    return np.asarray(np.exp((sums[high] - sums[low]) / (high - low)))


def over_position(position: tuple[StudyFactor, ...], rows: Array) -> Iterator[Pattern]:
    """A slope along each coordinate, and the rows near each of some centres."""
    points = np.column_stack([coordinate.values[rows] for coordinate in position])
    known = ~np.isnan(points).any(axis=1)
    places = np.unique(points[known], axis=0)
    if len(places) < 3:
        return
    centred = np.where(known[:, None], points - points[known].mean(axis=0), 0)
    surface = _Surface(centred / np.maximum(places.std(axis=0), 1e-300), known)
    for coordinate, values in zip(position, surface.points.T, strict=True):
        yield Pattern(kind="gradient", about=coordinate.name, designs=_single(values), trials=3 * len(position))
    discs = surface.discs(centres=min(len(places), _MOST_CENTRES))
    if len(discs):
        designs = _alternatives(discs)
        yield Pattern(kind="region", designs=designs, trials=1.5 * len(discs), choices=3, refine=surface.best_disc)


@dataclass(frozen=True)
class _Surface:
    points: Array  #: row by coordinate, standardised
    known: Array  #: the rows that have every coordinate

    def _distances(self, centre: Array | float) -> Array:
        """Squared, and infinite for a row with no place."""
        return np.where(self.known, np.square(self.points - centre).sum(axis=1), np.inf)

    def discs(self, centres: int) -> Array:
        """Disc by row, for discs of several sizes. Each centre is the farthest from those before."""
        discs = {}
        centre = self._distances(0).argmin()
        to_nearest = np.where(self.known, np.inf, 0)
        for _ in range(centres):
            distances = self._distances(self.points[centre])
            for reach in (0, *np.quantile(distances[self.known], _REGION_SHARES, method="lower")):
                inside = distances <= reach
                if FEWEST_IN_STRATUM <= inside.sum() <= self.known.sum() / 2:
                    discs[inside.tobytes()] = inside
            to_nearest = np.minimum(to_nearest, distances)
            centre = to_nearest.argmax()
        return np.array(list(discs.values()))

    def best_disc(self, scores: Array, rough: Array) -> Array:
        """The terms of the disc that fits best, of those about the middle of a rough one or about one of its places."""
        centred = scores - scores.mean()
        places = np.unique(self.points[rough[0] > 0], axis=0)
        middle = places.mean(axis=0)
        some = places[:: len(places) // _CENTRES_REFINED + 1]
        best = rough
        best_gain = 0.0
        for centre in (middle, *some, *(some + middle) / 2):
            distances = self._distances(centre)
            order = np.argsort(distances)[: self.known.sum() // 2 + 1]
            sizes = np.flatnonzero(np.diff(distances[order]) > 1e-9) + 1  # rows at one distance stay together
            sizes = sizes[sizes >= FEWEST_IN_STRATUM]
            gain = _gain(np.cumsum(centred[order])[sizes - 1], sizes, len(scores))
            if gain.max(initial=0) > best_gain:
                best_gain = gain.max()
                farthest = order[sizes[gain.argmax()] - 1]
                best = (distances <= distances[farthest])[None].astype(float)
        return best
