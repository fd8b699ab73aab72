"""Abrupt changes of level, however many and however large.

The tests of whole patterns take the noise from all that a pattern leaves. A second step, or ringing after the first,
then passes for wandering. Here each step is judged by the noise of the calm stretch beside it alone.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from flawlens.runtime.arrays import Array
from flawlens.statistics import outliers
from flawlens.statistics.departures import departure
from flawlens.statistics.spikes import without_spikes

_SHORTEST_LEVEL = 8
_SHORTEST_CALM = 20
_MOST_CUTS = 12
_LEAST_STEP = 1.0  # standard deviations of the calm stretch
_GUARD = 0.1  # of the calm stretch is left out next to the cut, where the change may have begun
_WHITE_MOVES = 0.55  # from one short mean to the next, over the steps of single values: 0.35 for white noise
_ABRUPT = 4.5  # times the usual move
_LEAP_FREEDOM = 15  # of the Student's t that stands for the usual moves
_WATCHED = 200  # values after a cut


class Step(NamedTuple):
    place: int  #: of the first value at the new level
    p_value: float  #: allowing for every place


class _Moves(NamedTuple):
    """From the mean of a few values to that of the next few."""

    sizes: Array
    usual: float
    are_white: bool

    @classmethod
    def of(cls, values: Array) -> "_Moves":
        means = np.convolve(values, np.ones(_SHORTEST_LEVEL), "valid") / _SHORTEST_LEVEL
        moves = means[_SHORTEST_LEVEL:] - means[:-_SHORTEST_LEVEL]
        usual = outliers.scatter(moves)
        return cls(np.abs(moves), usual, are_white=usual < _WHITE_MOVES * outliers.scatter(np.diff(values)))

    def near(self, cut: int) -> float:
        """The largest across a cut, over the usual."""
        return outliers.ratio(self.sizes[max(0, cut - 2 * _SHORTEST_LEVEL) : cut + 1].max(), self.usual)


def find(values: Array, alpha: float) -> list[Step]:
    """Those whose p-value is under `alpha`, in order. A cut that is no step goes, and the stretches grow."""
    if len(values) < _SHORTEST_CALM + _SHORTEST_LEVEL:
        return []
    smooth = without_spikes(values, 3 * outliers.scatter(np.diff(values)))
    cuts = _cuts(smooth)
    moves = _Moves.of(smooth)
    tested: dict[tuple[int, int, int], Step | None] = {}
    while cuts:
        edges = [0, *cuts, len(values)]
        around = list(zip(edges, edges[1:], edges[2:], strict=False))
        tested |= {key: _step(values, moves, *key, alpha) for key in around if key not in tested}
        failed = [key for key in around if tested[key] is None]
        if not failed:
            return _first_of_each_ramp(sorted(step for key in around if (step := tested[key])))
        _, weakest, _ = min(failed, key=lambda key: _gains(smooth[key[0] : key[2]])[key[1] - key[0] - 1])
        cuts.remove(weakest)
    return []


def _first_of_each_ramp(steps: list[Step]) -> list[Step]:
    """A change that takes a few values can pass at several cuts."""
    later = [step for before, step in pairwise(steps) if step.place - before.place >= _SHORTEST_CALM]
    return [steps[0], *later]


def _gains(values: Array) -> Array:
    """The sum of squares that a cut after each value but the last explains."""
    before = np.arange(1, len(values))
    return np.asarray(np.cumsum(values - values.mean())[:-1] ** 2 * len(values) / (before * (len(values) - before)))


def _cuts(values: Array) -> list[int]:
    """By binary segmentation, while a cut explains more than chance would. Each is then put between its neighbours."""
    least_gain = 2 * np.log(len(values)) * np.diff(values).var() / 2
    edges = [0, len(values)]
    for _ in range(_MOST_CUTS):
        gain, cut = max(_best_cut(values, start, stop) for start, stop in pairwise(edges))
        if gain <= least_gain:
            break
        edges = sorted([*edges, cut])
    for index in range(1, len(edges) - 1):
        edges[index] = _best_cut(values, edges[index - 1], edges[index + 1])[1]
    return edges[1:-1]


def _best_cut(values: Array, start: int, stop: int) -> tuple[float, int]:
    if stop - start < 2 * _SHORTEST_LEVEL:
        return 0.0, start
    gains = _gains(values[start:stop])[_SHORTEST_LEVEL - 1 : stop - start - _SHORTEST_LEVEL]
    return float(gains.max()), start + _SHORTEST_LEVEL + int(gains.argmax())


def _step(values: Array, moves: _Moves, start: int, cut: int, stop: int, alpha: float) -> Step | None:
    """The change at a cut, as the stretch before it forecasts it, or the one after it backwards; or else as a leap."""
    leap = moves.near(cut)
    if leap < _ABRUPT and not moves.are_white:  # a random walk leaves its calm stretches at its usual pace
        return None
    share = _WATCHED / max(len(values), _WATCHED) / 4  # of alpha, for one way at one of the places that were open
    if forward := _leaves(values[start:stop], cut - start, alpha * share):
        return Step(start + forward.place, forward.p_value / share)
    if backward := _leaves(values[start:stop][::-1], stop - cut, alpha * share):
        return Step(stop - backward.place, backward.p_value / share)
    p_value = 2 * len(values) * 2 * float(stdtr(_LEAP_FREEDOM, -leap))
    lasts = abs(np.median(values[cut:stop]) - np.median(values[start:cut])) > leap * moves.usual / 2
    return Step(cut, p_value) if p_value <= alpha and lasts else None


def _leaves(values: Array, cut: int, alpha: float) -> Step | None:
    calm = cut - max(2, round(_GUARD * cut))
    if calm < _SHORTEST_CALM or not np.ptp(values[:calm]):
        return None
    watched = values[calm : cut + _WATCHED]
    if abs(values[cut : cut + _WATCHED].mean() - values[:calm].mean()) < _LEAST_STEP * values[:calm].std():
        return None
    found = departure(values[:calm], watched, alpha)
    if found is None:
        return None
    starts = np.array([calm + span.start for span in found.spans])
    return Step(int(starts[np.abs(starts - cut).argmin()]), found.p_value)
