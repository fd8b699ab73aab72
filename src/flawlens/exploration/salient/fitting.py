"""Robust fits of a pattern, and how well each describes a series."""

from typing import NamedTuple

import numpy as np

from flawlens.exploration.salient.patterns import Pattern
from flawlens.runtime.arrays import Array
from flawlens.statistics.outliers import scatter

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
