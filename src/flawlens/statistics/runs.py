"""Failures that come in runs: neighbours in a sequence share a lot, a shift or a part that no column names."""

import numpy as np

from flawlens.arrays import Array

_FEWEST_GROUPS = 12
_LONGEST_SHARE = 4  # runs are followed over a quarter of the sequence
_EVIDENCE = 2.0  # standard errors by which neighbours must agree


def design_effect(failed: Array, inside: Array, group: Array, places: Array) -> float:
    """By how much runs along a sequence inflate a rule's score; 1 where the groups are independent.

    A rule gains by chance only as far as both its rows and the failures come in runs, so this is Bartlett's sum
    of the products of their autocorrelations. The failures are those that the rule leaves unexplained: a true
    cause that lies in one stretch of the sequence costs nothing.
    """
    present, first, group = np.unique(group, return_index=True, return_inverse=True)
    if len(present) < _FEWEST_GROUPS or inside.all() or not inside.any():
        return 1.0
    order, sizes = np.argsort(places[first], kind="stable"), np.bincount(group)
    residual = failed - np.where(inside, failed[inside].mean(), failed[~inside].mean())
    failures = _autocorrelation((np.bincount(group, residual) / np.sqrt(sizes))[order])
    members = _autocorrelation((np.bincount(group, inside - inside.mean()) / np.sqrt(sizes))[order])
    # Short runs show in the first lag, and long, weak ones only in many together.
    lags = np.arange(1, len(failures) + 1)
    evidence = np.cumsum(failures) / np.sqrt(lags / len(present))
    if evidence.max() < _EVIDENCE:
        return 1.0
    reach = 2 * lags[evidence.argmax()]
    return max(1.0, 1 + 2 * float(failures[:reach] @ members[:reach]))


def _autocorrelation(values: Array) -> Array:
    """At lags from 1 on."""
    power = np.abs(np.fft.rfft(values - values.mean(), 2 * len(values))) ** 2
    covariance = np.fft.irfft(power)
    return np.asarray(covariance[1 : len(values) // _LONGEST_SHARE + 1] / max(covariance[0], 1e-12))
