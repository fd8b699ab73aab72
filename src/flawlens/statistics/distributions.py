"""Quantiles and small functions. SciPy loads at the first call, so a command that needs none starts sooner."""

import numpy as np

from flawlens.runtime.arrays import Array


def xlogx(values: Array | float) -> Array:
    """x ln x, and 0 at 0."""
    return np.asarray(values * np.log(np.maximum(values, 1e-300)))


def logistic(values: Array) -> Array:
    from scipy.special import expit

    return np.asarray(expit(values))


def t_quantile(freedom: int, probability: float) -> float:
    """The value of Student's t below which this `probability` lies."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, probability))


def beta_quantile(a: float, b: float, probability: float) -> float:
    """The value of a beta distribution below which this `probability` lies."""
    from scipy.special import betaincinv

    return float(betaincinv(a, b, probability))
