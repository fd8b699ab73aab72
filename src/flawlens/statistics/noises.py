"""The serial noises that a series may have, from white to a random walk, and how well each fits it.

In the cosine basis every stationary noise is nearly independent, so a noise is a power for each band of frequencies.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from flawlens.runtime.arrays import Array

_GEOMETRIC_BANDS = 96  # frequencies within a band share a weight
_EVEN_BANDS = 16  # further cuts, so that the high frequencies' bands are not too wide
_SERIAL_SHARES = np.array([0.15, 0.35, 0.6, 0.85, 0.97, 0.997, 0.9999])  # of the variance that is not white
_SHORTEST_MEMORY = 0.7  # rows
_MEMORY_STEP = 1.7  # from one noise's memory to the next one's
_SMOOTH_ODDS = 0.2  # of a smooth noise against a rough one, before any data
_UNLIKELY = 1e-7


class Posterior(NamedTuple):
    """The noises that fit a series, and how likely each is."""

    probabilities: Array
    spectra: Array  #: noise by band, scaled to the series
    memories: Array


@dataclass(frozen=True, kw_only=True)
class Noises:
    size: int  #: of the series
    band_starts: Array  #: the first frequency of each band
    widths: Array  #: how many frequencies each band holds
    frequency: Array  #: in its middle, from 0 to pi
    memories: Array  #: of each noise, in rows; the first is white
    rough_shares: Array  #: of each noise's variance, that which is AR(1)
    weights: Array  #: noise by band: one over its power
    log_evidence: Array  #: the odds of each noise's kind, with the determinant that its likelihood has for any data

    def log_prior(self, usual: float | Array, white_odds: float = 4) -> Array:
        """Memories past the `usual` are held less and less likely."""
        log_prior = self.log_evidence - np.log1p((self.memories / usual) ** 5)
        log_prior[0] += np.log(white_odds)
        return np.asarray(log_prior)

    def sums_of_squares(self, waves: Array) -> Array:
        """Of cosine coefficients, as each noise weighs them."""
        return np.asarray(self.weights @ np.add.reduceat(waves**2, self.band_starts) + 1e-300)

    def posterior(self, series: Array, log_prior: Array) -> Posterior:
        """By the restricted likelihood."""
        total = self.sums_of_squares(about_mean(series))
        log_posterior = log_prior - (self.size - 1) / 2 * np.log(total)
        odds = np.exp(log_posterior - log_posterior.max())
        likely = odds > _UNLIKELY
        spectra = total[likely, None] / self.weights[likely] / (self.size - 1)
        return Posterior(odds[likely] / odds.sum(), spectra, self.memories[likely])


def noises(size: int, longest: float) -> Noises:
    """Of a series of this size, with memories up to the `longest`, in rows."""
    return _noises(size, 1 + int(np.log(max(longest / _SHORTEST_MEMORY, 1)) / np.log(_MEMORY_STEP)))


@lru_cache(maxsize=128)
def _noises(size: int, memory_count: int) -> Noises:
    geometric = np.geomspace(1, size, _GEOMETRIC_BANDS)[:-1]
    even = np.linspace(0, size, _EVEN_BANDS + 1)[:-1]
    band_starts = np.unique(np.r_[0, geometric, even].astype(int))
    widths = np.diff(band_starts, append=size)
    frequency = np.pi * (2 * band_starts + widths - 1) / (2 * size)

    memories = _SHORTEST_MEMORY * _MEMORY_STEP ** np.arange(memory_count)
    rho = np.exp(-1 / memories)[:, None]
    rough = (1 - rho**2) / (1 - 2 * rho * np.cos(frequency) + rho**2)  # AR(1)
    smooth = rough**2 * (1 - rho**2) / (1 + rho**2)  # the same twice over
    memory, is_smooth, share = np.indices((memory_count, 2, len(_SERIAL_SHARES))).reshape(3, -1)
    shares = _SERIAL_SHARES[share]
    serial = np.array([rough, smooth])[is_smooth, memory]
    weights = 1 / np.vstack([np.ones(len(band_starts)), 1 + shares[:, None] * (serial - 1)])

    log_determinant = np.log(weights[:, 1:]) @ widths[1:]  # the first band is the mean alone
    return Noises(
        size=size,
        band_starts=band_starts,
        widths=widths,
        frequency=frequency,
        memories=np.append(0, memories[memory]),
        rough_shares=np.append(0, np.where(is_smooth, 0, shares)),
        weights=weights,
        log_evidence=np.append(0, is_smooth * np.log(_SMOOTH_ODDS)) + log_determinant / 2,
    )


def about_mean(values: Array) -> Array:
    """The cosine coefficients along the last axis, with that of the mean set to 0."""
    waves: Array = dct(values, norm="ortho")
    waves[..., 0] = 0
    return waves


def wanders(series: Array, *, strongly: bool = False) -> bool:
    """Whether values follow their neighbours closely, or still resemble those a fiftieth of the series before them.

    One that does so `strongly`, a twentieth before, has not shown its whole range.
    """
    size = len(series)
    centred = series - series.mean()

    def resembles(lag: int, correlation: float) -> bool:
        lag = max(1, lag)
        return bool(centred[lag:] @ centred[:-lag] > max(correlation, 2 / np.sqrt(size)) * (centred @ centred))

    if strongly:
        return resembles(size // 20, 0.45)
    return resembles(size // 50, 0.15) or resembles(1, 0.8)
