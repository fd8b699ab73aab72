"""Regression tests for a series whose neighbours may resemble each other.

Generalised least squares is a weighted sum of cosine coefficients for each of the `noises`. The F test's p-value is
averaged over them by how well each fits the residuals (their restricted likelihood), as Student's t averages the
z test over an unknown variance.
"""

from functools import lru_cache

import numpy as np
from scipy.fft import dct, idct
from scipy.special import betainc, ndtri

from flawlens.runtime.arrays import Array
from flawlens.statistics.noises import about_mean, noises

_LEAST_FREEDOM = 3  # with less, nothing can be said about the noise
_SMOOTH = 0.2  # the variance of the steps, over that of the values
_TAIL_POINTS = 1000


def normal_scores(values: Array, rng: np.random.Generator) -> Array:
    """Normal quantiles in the order of the values. Ties are broken at random, so any distribution gives the same."""
    shuffled = rng.permutation(len(values))
    rising = shuffled[np.argsort(values[shuffled], kind="stable")]
    scores = np.empty(len(values))
    scores[rising] = _normal_quantiles(len(values))
    return scores


def scores_in_time(values: Array, rng: np.random.Generator) -> Array:
    """Normal scores, but for a smooth series that they would roughen: they stretch a random walk's extremes."""
    scores = normal_scores(values, rng)
    standard = (values - values.mean()) / values.std()
    return standard if np.diff(standard).var() < min(np.diff(scores).var(), _SMOOTH) else scores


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
        self._noises = noises(size, longest=size)
        log_prior = self._noises.log_prior(size / 12, white_odds=10) if drift else self._noises.log_prior(size)
        self._designs = about_mean(designs)
        gram = self._gram()
        self._inverse = 1 / gram if self._terms == 1 else np.linalg.inv(gram)
        self._log_prior = log_prior[:, None] - np.linalg.slogdet(gram).logabsdet / 2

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
        waves = about_mean(series)
        total = self._noises.sums_of_squares(waves)
        by_band = np.add.reduceat(self._designs * waves, self._noises.band_starts, axis=-1)
        cross = np.tensordot(self._noises.weights, by_band, (1, 2))
        explained = np.einsum("nai,naij,naj->na", cross, self._inverse, cross)
        return _averaged(explained, total[:, None], self._log_prior, terms=self._terms, freedom=self._freedom)


def p_value_of_mean(series: Array) -> float:
    """Against a mean of 0. Noise that outlasts a tenth of the series cannot be told from a mean."""
    size = len(series)
    if size - 1 < _LEAST_FREEDOM:
        return 1.0
    possible = noises(size, longest=size / 10)
    waves = dct(series, norm="ortho")
    explained = possible.weights[:, 0] * waves[0] ** 2
    log_prior = possible.log_prior(usual=size / 20)
    return float(_averaged(explained, possible.sums_of_squares(waves), log_prior, terms=1, freedom=size - 1))


def _averaged(explained: Array, total: Array, log_prior: Array, *, terms: int, freedom: int) -> Array:
    """The F test's p-value, averaged over the noises (the first axis) by how well each fits the residuals."""
    share = (explained / total).clip(0, 1 - 1e-12)
    log_posterior = log_prior - freedom / 2 * (np.log(total) + np.log1p(-share))
    weight = np.exp(log_posterior - log_posterior.max(axis=0))
    return np.asarray((weight * f_tail(share, terms, freedom)).sum(axis=0) / weight.sum(axis=0))
