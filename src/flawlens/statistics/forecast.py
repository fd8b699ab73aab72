"""Where the mean of some later values will lie, if a series goes on as it began.

Each noise that the series may have, from white to a random walk, gives a Student's t. Their mixture, by how well each
fits, is the forecast. So a short or wandering series forecasts widely, and a long and steady one closely.
"""

from functools import lru_cache

import numpy as np
from scipy.special import stdtr

from flawlens.runtime.arrays import Array
from flawlens.statistics.serial import _about_mean, _noises

_MOST_FREEDOM = 30  # no real reading is normal as far out as these tests look
_SLOW_MARGIN = 1.5  # on the variance that is not white: a real process has slower moves than a baseline can show
_WHITE_ODDS = 100  # about even against all other noises together
_PER_SQUARED_SKEW = 4  # the excess kurtosis whose tail is about as heavy
_UNLIKELY = 1e-8
_BISECTIONS = 16


class Forecast:
    """For means of so many values in a row as each of `lengths`, of each of which so many `trials` will be looked at.

    The series must vary. A `wary` forecast gives no favour to values that are independent.
    """

    def __init__(self, series: Array, lengths: Array, trials: Array, *, wary: bool = False) -> None:
        size = len(series)
        self._trials = trials
        self._posterior, spectra, edges = _likely_noises(series, white_odds=1 if wary else _WHITE_ODDS)
        of_means = np.array([_passed_by_mean(int(length), edges) for length in lengths]) @ spectra.T
        of_own_mean = spectra @ _passed_by_mean(size, edges)
        self._errors = np.sqrt(of_means + of_own_mean)  #: length by noise

        # A mean of many independent values has lost the heavy or one-sided tail that one has.
        standard = (series - series.mean()) / series.std()
        heaviness = max(np.mean(standard**4) - 3, 1e-9) + _PER_SQUARED_SKEW * np.mean(standard**3) ** 2
        kept = np.minimum(of_means @ self._posterior / series.var(), 1)
        self._freedom = np.minimum(4 + 6 / (heaviness * kept), min(size - 1, _MOST_FREEDOM))

    def p_values(self, distances: Array) -> Array:
        """For each length, the probability that any of its means lies so far from the series' own, to either side."""
        of_one = 2 * stdtr(self._freedom[:, None], -distances[:, None] / self._errors)
        return np.asarray(np.minimum(self._trials[:, None] * of_one, 1) @ self._posterior)

    def limits(self, p_value: float) -> Array:
        """For each length, the distance that has this p-value."""
        low = self._errors.min(axis=1)
        high = 1000 * self._errors.max(axis=1)
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            is_enough = self.p_values(middle) < p_value
            low = np.where(is_enough, low, middle)
            high = np.where(is_enough, middle, high)
        return np.asarray(high)


def _likely_noises(series: Array, white_odds: float) -> tuple[Array, Array, tuple[float, ...]]:
    """Their probabilities, their spectra as noise by band, and the bands' edges from 0 to 1."""
    size = len(series)
    noises = _noises(size, longest=size, usual=np.inf, white_odds=white_odds)
    # A random walk shows in its steps. A faint or smooth wander as slow as that could never be ruled out.
    usual = size * (1 / 12 + noises.rough_shares**6 / 2)
    total = noises.weights @ np.add.reduceat(_about_mean(series) ** 2, noises.band_starts) + 1e-300
    log_posterior = noises.log_prior - np.log1p((noises.memories / usual) ** 5) - (size - 1) / 2 * np.log(total)
    posterior = np.exp(log_posterior - log_posterior.max())
    likely = posterior > _UNLIKELY
    spectra = total[:, None] / noises.weights / (size - 1)
    reach = np.maximum(noises.memories * np.pi / (2 * size), 1e-9)
    spectra[:, 0] *= np.arctan(reach) / reach  # a long memory's peak is narrower than the first band
    spectra += (_SLOW_MARGIN - 1) * (spectra - spectra[:, -1:])
    edges = tuple(np.r_[0, noises.band_starts[1:] - 0.5, size] / size)
    return posterior[likely] / posterior.sum(), spectra[likely], edges


@lru_cache(maxsize=1024)
def _passed_by_mean(length: int, edges: tuple[float, ...]) -> Array:
    """The variance of a mean of white noise, by bands of frequency between edges from 0 to 1: Fejér's kernel."""
    lags = np.arange(1, length)
    angles = np.pi * np.array(edges)
    integral = angles + 2 * np.sin(np.outer(angles, lags)) @ ((1 - lags / length) / lags)
    return np.asarray(np.diff(integral).clip(0) / (np.pi * length))


def has_memory(series: Array) -> bool:
    """Whether values still resemble those that lie a fiftieth of the series before them."""
    size = len(series)
    centred = series - series.mean()
    lag = max(1, size // 50)
    return bool(centred[lag:] @ centred[:-lag] > max(0.15, 2 / np.sqrt(size)) * (centred @ centred))
