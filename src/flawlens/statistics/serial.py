"""Regression tests for a series whose neighbours may resemble each other.

In the cosine basis every stationary noise is nearly independent, so generalised least squares is a weighted sum for
each of many noise spectra. The F test's p-value is averaged over those spectra by how well each fits the residuals
(their restricted likelihood), as Student's t averages the z test over an unknown variance.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.fft import dct, idct
from scipy.special import betainc, ndtri, stdtr

from flawlens.runtime.arrays import Array

_GEOMETRIC_BANDS = 96  # frequencies within a band share a weight
_EVEN_BANDS = 16  # further cuts, so that the high frequencies' bands are not too wide
_SERIAL_SHARES = np.array([0.15, 0.35, 0.6, 0.85, 0.97, 0.999])  # of the variance that is not white
_SHORTEST_MEMORY = 0.7  # rows
_MEMORY_STEP = 1.7  # from one noise's memory to the next one's
_SMOOTH_ODDS = 0.2  # of a smooth noise against a rough one, before any data
_LEAST_FREEDOM = 3  # with less, nothing can be said about the noise
_TAIL_POINTS = 1000
_BISECTIONS = 14


def normal_scores(values: Array, rng: np.random.Generator) -> Array:
    """Normal quantiles in the order of the values. Ties are broken at random, so any distribution gives the same."""
    shuffled = rng.permutation(len(values))
    rising = shuffled[np.argsort(values[shuffled], kind="stable")]
    scores = np.empty(len(values))
    scores[rising] = _normal_quantiles(len(values))
    return scores


@lru_cache(maxsize=32)
def _normal_quantiles(size: int) -> Array:
    return np.asarray(ndtri((np.arange(size) + 0.5) / size))


def f_tail(share: Array, terms: int, freedom: int) -> Array:
    """The probability that `terms` regressors explain this share of noise, with `freedom` left over.

    A search asks for millions of these, and reading them off a table is five times as fast as computing each.
    """
    grid, log_tail = _tail_table(terms, freedom)
    u = np.sqrt(-np.log1p(-share.clip(0, 1 - 1e-15)))
    return np.asarray(np.exp(np.interp(u, grid, log_tail)))


@lru_cache(maxsize=256)
def _tail_table(terms: int, freedom: int) -> tuple[Array, Array]:
    """Values of u = sqrt(-ln(1 - share)), in which the tail is nearly a normal's, and the log of the tail at each."""
    smallest_tail = np.sqrt((1200 + 10 * terms) / freedom)  # where it is about 1e-260, and soon underflows
    largest_share = 7 + 6 / freedom  # past the last that can be told from 1
    u = np.linspace(0, min(smallest_tail, largest_share), _TAIL_POINTS)
    tail = betainc(freedom / 2, terms / 2, np.exp(-(u**2)))
    return u, np.log(np.maximum(tail, 1e-300))


@dataclass(frozen=True)
class _Noises:
    """The spectra that the noise of a series may have."""

    band_starts: Array  #: the first frequency of each band
    widths: Array  #: how many frequencies each band holds
    frequency: Array  #: in its middle, from 0 to pi
    memories: Array  #: of each noise, in rows
    rough_shares: Array  #: of each noise's variance, that which is AR(1)
    weights: Array  #: noise by band: one over its power
    log_prior: Array  #: of each noise, with the determinant that its likelihood has for any data


@lru_cache(maxsize=32)
def _noises(size: int, *, longest: float, usual: float, white_odds: float = 4) -> _Noises:
    """Noises whose memories, in rows, reach the `longest`. Those past the `usual` are held less and less likely."""
    geometric = np.geomspace(1, size, _GEOMETRIC_BANDS)[:-1]
    even = np.linspace(0, size, _EVEN_BANDS + 1)[:-1]
    band_starts = np.unique(np.r_[0, geometric, even].astype(int))
    widths = np.diff(band_starts, append=size)
    frequency = np.pi * (2 * band_starts + widths - 1) / (2 * size)

    spectra = [np.ones(len(band_starts))]
    odds = [white_odds]
    kinds = [(0.0, 0.0)]
    steps = int(np.log(max(longest / _SHORTEST_MEMORY, 1)) / np.log(_MEMORY_STEP))
    for memory in _SHORTEST_MEMORY * _MEMORY_STEP ** np.arange(steps + 1):
        rho = np.exp(-1 / memory)
        rough = (1 - rho**2) / (1 - 2 * rho * np.cos(frequency) + rho**2)  # AR(1)
        smooth = rough**2 * (1 - rho**2) / (1 + rho**2)  # the same twice over
        for spectrum, own_odds in ((rough, 1), (smooth, _SMOOTH_ODDS)):
            for share in _SERIAL_SHARES:
                spectra.append(1 - share + share * spectrum)
                odds.append(own_odds / (1 + (memory / usual) ** 5))
                kinds.append((memory, share if spectrum is rough else 0))
    weights = 1 / np.array(spectra)
    log_determinant = np.log(weights[:, 1:]) @ widths[1:]  # the first band is the mean alone
    memories, rough_shares = np.array(kinds).T
    return _Noises(band_starts, widths, frequency, memories, rough_shares, weights, np.log(odds) + log_determinant / 2)


def _about_mean(values: Array) -> Array:
    """The cosine coefficients along the last axis, with that of the mean set to 0."""
    waves: Array = dct(values, norm="ortho")
    waves[..., 0] = 0
    return waves


def less_slow_waves(series: Array, waves: int) -> Array:
    """Without its mean and so many of its slowest cosines."""
    coefficients = dct(series, norm="ortho")
    coefficients[: waves + 1] = 0
    return np.asarray(idct(coefficients, norm="ortho"))


class SerialRegressions:
    """Alternative designs, as alternative by term by row, to test against any series. Each has an intercept too.

    With `drift`, the designs are shapes in time, and noise that wanders for much of the series counts towards them.
    """

    def __init__(self, designs: Array, drift: bool = False) -> None:
        self._terms, size = designs.shape[1:]
        self._freedom = size - 1 - self._terms
        if drift:
            self._noises = _noises(size, longest=size, usual=size / 12, white_odds=10)
        else:
            self._noises = _noises(size, longest=size, usual=size)
        self._designs = _about_mean(designs)
        gram = self._gram()
        self._inverse = 1 / gram if self._terms == 1 else np.linalg.inv(gram)
        self._log_prior = self._noises.log_prior[:, None] - np.linalg.slogdet(gram).logabsdet / 2

    def _gram(self) -> Array:
        """The terms' weighted products, as noise by alternative by term by term. A ridge keeps them invertible."""
        bands = np.split(self._designs, self._noises.band_starts[1:], axis=-1)
        by_band = np.array([band @ band.swapaxes(1, 2) for band in bands])
        gram = np.tensordot(self._noises.weights, by_band, 1)
        ridge = 1e-10 * np.trace(gram, axis1=2, axis2=3) + 1e-12
        return np.asarray(gram + np.eye(self._terms) * ridge[..., None, None])

    def p_values(self, series: Array) -> Array:
        """One for each design."""
        if self._freedom < _LEAST_FREEDOM:
            return np.ones(len(self._designs))
        noises = self._noises
        waves = _about_mean(series)
        total = noises.weights @ np.add.reduceat(waves**2, noises.band_starts) + 1e-300
        by_band = np.add.reduceat(self._designs * waves, noises.band_starts, axis=-1)
        cross = np.tensordot(noises.weights, by_band, (1, 2))
        explained = np.einsum("nai,naij,naj->na", cross, self._inverse, cross)
        return _averaged(explained, total[:, None], self._log_prior, terms=self._terms, freedom=self._freedom)


def p_value_of_mean(series: Array) -> float:
    """Against a mean of 0. Noise that outlasts a tenth of the series cannot be told from a mean."""
    size = len(series)
    if size - 1 < _LEAST_FREEDOM:
        return 1.0
    noises = _noises(size, longest=size / 10, usual=size / 20)
    power = np.add.reduceat(dct(series, norm="ortho") ** 2, noises.band_starts)
    explained = noises.weights[:, 0] * power[0]
    total = noises.weights @ power + 1e-300
    return float(_averaged(explained, total, noises.log_prior, terms=1, freedom=size - 1))


def prediction_limits(series: Array, smoothings: Array, chance: float, *, longest: float) -> Array:
    """For an EWMA of each smoothing, how far from this series' mean a later value lies with so small a `chance`.

    Each noise gives a Student's t, from the EWMA's own variance and that of the mean. Their mixture is the forecast.
    No noise has a memory of more than the `longest`, in rows.
    """
    size = len(series)
    noises = _noises(size, longest=longest, usual=size / 6)
    total = noises.weights @ np.add.reduceat(_about_mean(series) ** 2, noises.band_starts) + 1e-300
    log_posterior = noises.log_prior - (size - 1) / 2 * np.log(total)
    posterior = np.exp(log_posterior - log_posterior.max())
    likely = posterior > 1e-7
    posterior = posterior[likely] / posterior.sum()

    kept = 1 - smoothings[:, None]
    gain = smoothings[:, None] ** 2 / (1 - 2 * kept * np.cos(noises.frequency) + kept**2)
    shares = gain * noises.widths / (gain @ noises.widths)[:, None] * (smoothings / (2 - smoothings))[:, None]
    spectra = (total[:, None] / noises.weights)[likely] / (size - 1)
    errors = np.sqrt(shares @ spectra.T + spectra[:, 0] / size)

    low = errors.min(axis=1)
    high = 10 * errors.max(axis=1)
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        is_enough = 2 * stdtr(size - 1, -middle[:, None] / errors) @ posterior < chance
        low = np.where(is_enough, low, middle)
        high = np.where(is_enough, middle, high)
    return np.asarray(high)


def _averaged(explained: Array, total: Array, log_prior: Array, *, terms: int, freedom: int) -> Array:
    """The F test's p-value, averaged over the noises (the first axis) by how well each fits the residuals."""
    share = (explained / total).clip(0, 1 - 1e-12)
    log_posterior = log_prior - freedom / 2 * (np.log(total) + np.log1p(-share))
    weight = np.exp(log_posterior - log_posterior.max(axis=0))
    return np.asarray((weight * f_tail(share, terms, freedom)).sum(axis=0) / weight.sum(axis=0))
