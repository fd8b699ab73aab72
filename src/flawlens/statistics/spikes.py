"""Lone values far from their neighbours, and whether they have become more frequent."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import bdtrc

from flawlens.runtime.arrays import Array
from flawlens.statistics import outliers
from flawlens.statistics.rounding import resolution

_NEIGHBOURS = 2  # on each side
_SURROUNDINGS = 15  # values on each side, whose scatter a spike must exceed too
_FAR = 5  # standard deviations
_FEWEST = 3


class Spikes(NamedTuple):
    places: Array
    p_value: float  #: allowing for every start


def middles(values: Array) -> Array:
    """The median of each value and its neighbours. A step stays as it is."""
    padded = np.pad(values, _NEIGHBOURS, "reflect")
    return np.asarray(np.sort(sliding_window_view(padded, 2 * _NEIGHBOURS + 1))[:, _NEIGHBOURS])


def without_spikes(values: Array, reach: float) -> Array:
    """Each value, held within `reach` of its neighbours."""
    middle = middles(values)
    return np.asarray(values.clip(middle - reach, middle + reach))


def recurring(values: Array, baseline: int, alpha: float) -> Spikes | None:
    """The spikes from the one at which they became more frequent, if that is after so many values of `baseline`.

    Where nothing has changed, each of all the spikes is as likely to lie at one place as at another.
    """
    places = _lone(values, baseline)
    starts = np.flatnonzero(places >= baseline)[: 1 - _FEWEST]
    if not len(starts):
        return None
    shares = 1 - places[starts] / len(values)
    p_values = bdtrc(len(places) - starts - 1, len(places), shares) * len(starts)
    if p_values.min() > alpha:
        return None
    return Spikes(places[starts[p_values.argmin()] :], float(p_values.min()))


def _lone(values: Array, baseline: int) -> Array:
    """Their places. A burst counts once, and a time of wide scatter has none."""
    steps = np.abs(np.diff(values))
    usual = max(outliers.scatter(np.diff(values[:baseline])) / np.sqrt(2), resolution(values[:baseline]) / 2)
    distances = np.abs(values - middles(values))
    far = np.flatnonzero(distances > _FAR * usual)
    around = sliding_window_view(np.pad(steps, _SURROUNDINGS, "reflect"), 2 * _SURROUNDINGS)[far]
    # Each spike makes two large steps, so the surroundings are judged by their small ones.
    far = far[distances[far] > _FAR * outliers.SIGMAS_PER_MAD * np.quantile(around, 0.35, axis=1)]
    return np.asarray(far[np.diff(far, prepend=-np.inf) > _NEIGHBOURS])
