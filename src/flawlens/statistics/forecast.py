"""Where an average of later values will lie, if a series goes on as it began.

Each noise that the series may have, from white to a random walk, gives a Student's t. Their mixture, by how well each
fits, is the forecast. So a short or wandering series forecasts widely, and a long and steady one closely.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import stdtr

from flawlens.runtime.arrays import Array
from flawlens.statistics.noises import noises

_MOST_FREEDOM = 30  # no real reading is normal as far out as these tests look
_SLOW_MARGIN = 1.5  # on the variance that is not white: a real process has slower moves than a baseline can show
_WHITE_ODDS = 60  # about even against all other noises together
_COMMON_MEMORY = 10  # rows; a faint wander as slow as this is allowed for, however short the series
_PER_SQUARED_SKEW = 4  # the excess kurtosis whose tail is about as heavy
_BISECTIONS = 16


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """Of several kinds of average, by their distance from the series' own mean."""

    probabilities: Array  #: of each noise
    errors: Array  #: average by noise
    freedom: Array  #: of each average's t
    trials: Array  #: how many of each average will be looked at

    def p_values(self, distances: Array) -> Array:
        """For each kind of average, the probability that any lies so far away, to either side."""
        of_one = 2 * stdtr(self.freedom[:, None], -distances[:, None] / self.errors)
        return np.asarray(np.minimum(self.trials[:, None] * of_one, 1) @ self.probabilities)

    def limits(self, p_value: float) -> Array:
        """For each kind of average, the distance that has this p-value."""
        low = self.errors.min(axis=1)
        high = 1000 * self.errors.max(axis=1)
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            is_enough = self.p_values(middle) < p_value
            low = np.where(is_enough, low, middle)
            high = np.where(is_enough, middle, high)
        return np.asarray(high)


def of_ewma(series: Array, smoothings: Array, *, longest: float) -> Forecast:
    """Of one later value of an EWMA of each smoothing. No noise has a memory of more than the `longest`, in rows."""
    size = len(series)
    possible = noises(size, longest)
    probabilities, spectra, _ = possible.posterior(series, possible.log_prior(usual=size / 6))
    kept = 1 - smoothings[:, None]
    gain = smoothings[:, None] ** 2 / (1 - 2 * kept * np.cos(possible.frequency) + kept**2) * possible.widths
    passed = gain / gain.sum(axis=1, keepdims=True) * (smoothings / (2 - smoothings))[:, None]
    each = np.ones(len(smoothings))
    errors = np.sqrt(passed @ spectra.T + spectra[:, 0] / size)
    return Forecast(probabilities=probabilities, errors=errors, freedom=(size - 1) * each, trials=each)


def of_means(series: Array, lengths: Array, trials: Array, *, wary: bool, lots: int | None) -> Forecast:
    """Of means of so many values in a row as each of `lengths`, the last of which is all that are forecast.

    The series must vary. A `wary` forecast gives no favour to values that are independent.
    One that comes from a few `lots` has only their degrees of freedom.
    """
    size = len(series)
    horizon = size + lengths[-1]
    possible = noises(size, longest=horizon)
    # A random walk shows in its steps. A faint or smooth wander as slow as that could never be ruled out.
    usual = max(size / 12, _COMMON_MEMORY) + horizon * possible.rough_shares**12 / 1.5
    probabilities, spectra, memories = possible.posterior(series, possible.log_prior(usual, 1 if wary else _WHITE_ODDS))
    reach = np.maximum(memories * np.pi / (2 * size), 1e-9)
    spectra[:, 0] *= np.arctan(reach) / reach  # a long memory's peak is narrower than the first band
    spectra += (_SLOW_MARGIN - 1) * (spectra - spectra[:, -1:])
    of_later = np.array([_passed_by_mean(int(length), size) for length in lengths]) @ spectra.T
    of_own_mean = spectra @ _passed_by_mean(size, size)

    # A mean of many independent values has lost the heavy or one-sided tail that one has.
    standard = (series - series.mean()) / series.std()
    squares = standard * standard
    heaviness = max(squares @ squares / size - 3, 1e-9) + _PER_SQUARED_SKEW * (squares @ standard / size) ** 2
    kept = np.minimum(of_later @ probabilities / series.var(), 1)
    freedom = np.minimum(4 + 6 / (heaviness * kept), min((lots or size) - 1, _MOST_FREEDOM))
    return Forecast(probabilities=probabilities, errors=np.sqrt(of_later + of_own_mean), freedom=freedom, trials=trials)


@lru_cache(maxsize=1024)
def _passed_by_mean(length: int, size: int) -> Array:
    """The variance of a mean of white noise, by the bands of a series of this size: Fejér's kernel."""
    lags = np.arange(1, length)
    angles = np.pi / size * np.concatenate([[0], noises(size, 0).band_starts[1:] - 0.5, [size]])
    integral = angles + 2 * np.sin(np.outer(angles, lags)) @ ((1 - lags / length) / lags)
    return np.asarray(np.diff(integral).clip(0) / (np.pi * length))
