"""The quantiles that intervals need. SciPy has them, but takes longer to import than a small job takes to run."""

import math

import numpy as np

from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel


def xlogx(values: Array | float) -> Array:
    """x ln x, and 0 at 0."""
    return np.asarray(values * np.log(np.maximum(values, 1e-300)))


def logistic(values: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -values)))


def t_quantile(freedom: int, chance: float) -> float:
    """Student's t below which lies this `chance`, which is over a half."""
    share = beta_quantile(0.5, freedom / 2, 2 * chance - 1)
    return math.sqrt(freedom * share / (1 - share))


@kernel
def beta_quantile(a: float, b: float, chance: float) -> float:
    """By bisection on the regularised incomplete beta function, as the continued fraction of DLMF 8.17.22."""
    low, high = 0.0, 1.0
    scale = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    for _ in range(64):
        middle = (low + high) / 2
        mirrored = middle > (a + 1) / (a + b + 2)  # the fraction converges fast only below the mean
        p, q, x = (b, a, 1 - middle) if mirrored else (a, b, middle)
        fraction, upper, lower = 1.0, 1.0, 0.0
        for term in range(1, 100_000):  # Lentz's method
            m = term // 2
            above = -(p + m) * (p + q + m) if term % 2 else m * (q - m)
            d = above * x / ((p + term - 1) * (p + term))
            upper, lower = 1 + d / upper, 1 / (1 + d * lower)
            fraction *= upper * lower
            if not abs(upper * lower - 1) > 1e-15:
                break
        tail = math.exp(scale + p * math.log(x) + q * math.log1p(-x)) / (p * fraction)
        if (1 - tail if mirrored else tail) < chance:
            low = middle
        else:
            high = middle
    return (low + high) / 2
