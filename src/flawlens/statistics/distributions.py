"""Quantiles and small functions. SciPy loads at the first call, so a command that needs none starts sooner."""

from statistics import NormalDist

import numpy as np

from flawlens.runtime.arrays import Array

Z_95 = NormalDist().inv_cdf(0.975)  #: standard errors to each end of a 95% interval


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


def f_tail(ratio: float, freedom: float, other_freedom: float) -> float:
    """The chance that two estimates of one variance lie in a higher ratio."""
    from scipy.special import fdtrc

    return float(fdtrc(freedom, other_freedom, ratio))


def beta_quantile(a: float, b: float, probability: float) -> float:
    """The value of a beta distribution below which this `probability` lies."""
    from scipy.special import betaincinv

    return float(betaincinv(a, b, probability))
