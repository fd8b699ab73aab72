"""Regression tests for a series whose neighbours may resemble each other.

In the cosine basis every stationary noise is nearly independent, so generalised least squares is a weighted sum for
each of many noise spectra. The F test's p-value is averaged over those spectra by how well each fits the residuals
(their restricted likelihood), as Student's t averages the z test over an unknown variance.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from flawlens.runtime.arrays import Array

_BANDS = 96  # frequencies within a band share a weight
_SHARES = np.array([0.15, 0.35, 0.6, 0.85, 0.97, 0.999])  # of the variance that is not white


def normal_scores(values: Array, rng: np.random.Generator) -> Array:
    """Normal quantiles in the order of the values. Ties are broken at random, so any distribution gives the same."""
    mixed = rng.permutation(len(values))
    scores = np.empty(len(values))
    scores[mixed[np.argsort(values[mixed], kind="stable")]] = _quantiles(len(values))
    return scores


@lru_cache(maxsize=32)
def _quantiles(size: int) -> Array:
    return np.array(list(map(NormalDist().inv_cdf, ((np.arange(size) + 0.5) / size).tolist())))


def cosines(values: Array) -> Array:
    """The orthonormal DCT-II along the last axis, by Makhoul's reordering."""
    size = values.shape[-1]
    turned = np.fft.rfft(np.concatenate([values[..., ::2], values[..., 1::2][..., ::-1]], axis=-1))
    turned *= np.exp(-0.5j * np.pi * np.arange(size // 2 + 1) / size) * np.sqrt(2 / size)
    turned[..., 0] /= np.sqrt(2)
    return np.concatenate([turned.real, -turned.imag[..., (size - 1) // 2 : 0 : -1]], axis=-1)


def f_tail(share: Array, terms: int, freedom: int) -> Array:
    """The chance that `terms` regressors explain this share of noise, with `freedom` left over."""
    grid, tail = _tail_table(terms, freedom)
    return np.asarray(np.exp(np.interp(np.sqrt(-np.log1p(-share.clip(0, 1 - 1e-15))), grid, tail)))


@lru_cache(maxsize=256)
def _tail_table(terms: int, freedom: int) -> tuple[Array, Array]:
    """The beta density, summed in u = sqrt(-ln(1 - share)), in which it is smooth and nearly normal."""
    edges = np.linspace(0, min(7 + 6 / freedom, np.sqrt((1200 + 10 * terms) / freedom)), 4001)
    u = (edges[1:] + edges[:-1]) / 2
    density = np.log(u) - freedom / 2 * u**2 + (terms / 2 - 1) * np.log(-np.expm1(-(u**2)))
    tail = np.logaddexp.accumulate(density[::-1])[::-1]
    return edges[:-1], tail - tail[0]


@lru_cache(maxsize=32)
def _noises(size: int, longest: float, usual: float, white: float = 4) -> tuple[Array, Array, Array]:
    """Where each band of frequencies starts, each noise's weight for each band, and each noise's log prior.

    The noises' memories, in rows, reach the `longest`. Those past the `usual` are held less and less likely.
    Plain noise counts as `white` of the others.
    """
    first = np.unique(np.r_[0, np.geomspace(1, size, _BANDS)[:-1], np.linspace(0, size, 17)[:-1]].astype(int))
    frequency = np.pi * (first + np.r_[first[1:], size] - 1) / (2 * size)
    spectra, prior = [np.ones(len(first))], [white]
    for memory in 0.7 * 1.7 ** np.arange(1 + int(np.log(max(longest / 0.7, 1)) / np.log(1.7))):
        rho = np.exp(-1 / memory)
        rough = (1 - rho**2) / (1 - 2 * rho * np.cos(frequency) + rho**2)  # AR(1); twice over, it is smooth
        for spectrum, weight in ((rough, 1), (rough**2 * (1 - rho**2) / (1 + rho**2), 0.2)):
            spectra += [1 - share + share * spectrum for share in _SHARES]
            prior += [weight / (1 + (memory / usual) ** 5)] * len(_SHARES)
    return first, 1 / np.array(spectra), np.log(prior)


class Regressions:
    """Alternative designs, as alternative by term by row, to test against any series. Each has an intercept too.

    With `drift`, the designs are shapes in time, and noise that wanders for much of the series counts towards them.
    """

    def __init__(self, designs: Array, drift: bool = False) -> None:
        self.terms, size = designs.shape[1:]
        self.freedom = size - 1 - self.terms
        self._first, self._weights, prior = _noises(size, size, *((size / 12, 10) if drift else (size,)))
        self._designs = cosines(designs)
        self._designs[..., 0] = 0
        bands = np.split(self._designs, self._first[1:], axis=-1)
        gram = np.tensordot(self._weights, np.array([band @ band.swapaxes(1, 2) for band in bands]), 1)
        gram += np.eye(self.terms) * (1e-10 * np.trace(gram, axis1=2, axis2=3) + 1e-12)[..., None, None]
        self._inverse = 1 / gram if self.terms == 1 else np.linalg.inv(gram)
        scale = np.log(self._weights[:, 1:]) @ np.diff(self._first, append=size)[1:]
        self._prior = (prior + scale / 2)[:, None] - np.linalg.slogdet(gram)[1] / 2

    def chances(self, series: Array) -> Array:
        """The p-value of each design."""
        if self.freedom < 3:
            return np.ones(len(self._designs))
        waves = cosines(series)
        waves[0] = 0
        total = self._weights @ np.add.reduceat(waves**2, self._first) + 1e-300
        cross = np.tensordot(self._weights, np.add.reduceat(self._designs * waves, self._first, axis=-1), (1, 2))
        explained = np.einsum("nai,naij,naj->na", cross, self._inverse, cross)
        return _averaged(explained, total[:, None], self._prior, self.terms, self.freedom)


def chance_of_mean(series: Array) -> float:
    """The p-value of a mean of 0. Noise that outlasts a tenth of the series cannot be told from a mean."""
    if len(series) < 4:
        return 1.0
    first, weights, prior = _noises(len(series), len(series) / 10, len(series) / 20)
    power = np.add.reduceat(cosines(series) ** 2, first)
    prior = prior + np.log(weights[:, 1:]) @ np.diff(first, append=len(series))[1:] / 2
    return float(_averaged(weights[:, 0] * power[0], weights @ power + 1e-300, prior, 1, len(series) - 1))


def _averaged(explained: Array, total: Array, prior: Array, terms: int, freedom: int) -> Array:
    share = (explained / total).clip(0, 1 - 1e-12)
    fit = prior - freedom / 2 * (np.log(total) + np.log1p(-share))
    weight = np.exp(fit - fit.max(axis=0))
    return np.asarray((weight * f_tail(share, terms, freedom)).sum(axis=0) / weight.sum(axis=0))
