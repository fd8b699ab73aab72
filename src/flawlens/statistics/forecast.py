"""Where the mean of some later values will lie, if a series goes on as it began.

Each noise that the series may have, from white to a random walk, gives a Student's t. Their mixture, by how well each
fits, is the forecast. So a short or wandering series forecasts widely, and a long and steady one closely.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from flawlens.runtime.arrays import Array
from flawlens.statistics.serial import _about_mean, _noises

_MOST_FREEDOM = 30  # no real reading is normal as far out as these tests look
_WANDERING = 0.55
_UNLIKELY = 1e-9
_BISECTIONS = 16


class _Fit(NamedTuple):
    """The noises that a series may have."""

    posterior: Array
    spectra: Array  #: noise by band of frequency
    edges: tuple[float, ...]  #: of the bands, from 0 to 1

    @classmethod
    def of(cls, series: Array, usual: float) -> "_Fit":
        size = len(series)
        noises = _noises(size, longest=size, usual=usual)
        total = noises.weights @ np.add.reduceat(_about_mean(series) ** 2, noises.band_starts) + 1e-300
        log_posterior = noises.log_prior - (size - 1) / 2 * np.log(total)
        posterior = np.exp(log_posterior - log_posterior.max())
        likely = posterior > _UNLIKELY
        return cls(
            posterior=posterior[likely] / posterior.sum(),
            spectra=(total[:, None] / noises.weights)[likely] / (size - 1),
            edges=tuple(np.r_[0, noises.band_starts[1:] - 0.5, size] / size),
        )


class Forecast:
    """For means of so many values in a row as each of `lengths`. The series must vary."""

    def __init__(self, series: Array, lengths: Array) -> None:
        size = len(series)
        fit = _Fit.of(series, usual=size / 12)
        #: The share of its variance that a mean of an eighth of it still has.
        self.persistence = float(_passed_by_mean(max(2, size // 8), fit.edges) @ fit.spectra.T @ fit.posterior)
        self.persistence /= float(_passed_by_mean(1, fit.edges) @ fit.spectra.T @ fit.posterior)
        if self.persistence > _WANDERING:  # then its memory may well be longer than it is itself
            fit = _Fit.of(series, usual=size)
        self._posterior, spectra, edges = fit

        shares = np.array([_passed_by_mean(int(length), edges) for length in lengths])
        of_means = shares @ spectra.T
        self._errors = np.sqrt(of_means + spectra[:, 0] / size)  #: length by noise

        # A mean of many independent values has lost the heavy tails that one has.
        kurtosis = max(np.mean((series - series.mean()) ** 4) / series.var() ** 2 - 3, 1e-9)
        kept = np.minimum(of_means @ self._posterior / series.var(), 1)
        self._freedom = np.minimum(
            4 + 6 / (kurtosis * kept), min(size - 1, _MOST_FREEDOM)
        )

    def p_values(self, distances: Array) -> Array:
        """For each length, the probability that such a mean lies so far from the series' own, to either side."""
        return np.asarray(2 * stdtr(self._freedom[:, None], -distances[:, None] / self._errors) @ self._posterior)

    def limits(self, p_values: Array) -> Array:
        """The distances that have these p-values."""
        low = self._errors.min(axis=1)
        high = 1000 * self._errors.max(axis=1)
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            is_enough = self.p_values(middle) < p_values
            low = np.where(is_enough, low, middle)
            high = np.where(is_enough, middle, high)
        return np.asarray(high)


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
