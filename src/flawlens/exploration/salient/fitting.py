"""Robust fits of a pattern, and how well each describes a series."""

from typing import NamedTuple

import numpy as np

from flawlens.exploration.salient.patterns import Pattern
from flawlens.runtime.arrays import Array
from flawlens.statistics.outliers import SIGMAS_PER_MAD

_SIGMAS_PER_MEAN_DEVIATION = 1.25
_HUBER_LIMIT = 2.5  # standard deviations beyond which a residual counts no further
_HUBER_ROUNDS = 8
_LARGEST_ERROR = 4  # standard deviations; so an outlier does not choose among patterns


class PatternFit(NamedTuple):
    fitted: Array
    criterion: float  #: Schwarz's; the lower, the better the description


def fit(pattern: Pattern, best: Array, values: Array, scores: Array) -> PatternFit:
    """A pattern, of which `best` is the alternative that tested best on the values' `scores`."""
    terms = pattern.terms(best, scores)
    fitted = _huber(values, terms)
    largest_error = _LARGEST_ERROR * (scatter(values) or values.std())
    error = np.abs(values - fitted).clip(max=largest_error).mean() + 1e-9 * values.std()
    # A correlation's two terms are one factor, by rank and by value.
    parameters = pattern.choices + (1 if pattern.kind == "correlation" else len(terms))
    return PatternFit(fitted, 2 * len(values) * np.log(error) + parameters * np.log(len(values)))


def scatter(values: Array) -> float:
    """A standard deviation that neither a few outliers nor a majority of near zeros can move far."""
    half = len(values) // 2
    deviations = np.sort(np.abs(values - np.sort(values)[half]))
    winsorised = deviations.clip(max=deviations[-1 - len(values) // 16])
    return max(SIGMAS_PER_MAD * float(deviations[half]), _SIGMAS_PER_MEAN_DEVIATION * float(winsorised.mean()))


def ratio(size: float, noise: float) -> float:
    """A size in units of some noise. It is at most 1,000, since there may be no noise at all."""
    return float(size / max(noise, 1e-3 * size, 1e-300))


def _huber(values: Array, terms: Array) -> Array:
    """The fitted values of Huber's regression, with an intercept."""
    standard = (terms - terms.mean(axis=1, keepdims=True)) / np.maximum(terms.std(axis=1, keepdims=True), 1e-300)
    inverse = np.linalg.pinv(standard @ standard.T, 1e-8, hermitian=True)
    pulled_in = values
    for _ in range(_HUBER_ROUNDS):
        fitted = pulled_in.mean() + inverse @ (standard @ pulled_in) @ standard
        residuals = values - fitted
        middle = np.median(residuals)
        limit = _HUBER_LIMIT * scatter(residuals)
        pulled_in = fitted + residuals.clip(middle - limit, middle + limit)
    return np.asarray(fitted)
