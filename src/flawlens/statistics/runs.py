"""Failures that come in runs: neighbours in a sequence share a lot, a shift or a part that no column names."""

import numpy as np

from flawlens.runtime.arrays import Array

_FEWEST_GROUPS = 12
_LONGEST_SHARE = 4  # runs are followed over a quarter of the sequence
_NEIGHBOURS = 9
_EVIDENCE = 1.0  # standard errors by which neighbours must agree
_ABSORBED = 3.0  # standard errors of a rule's effect that the search may have found in the runs


def surviving_share(failed: Array, inside: Array, others: Array, group: Array, places: Array) -> float:
    """How much of a rule's score runs along a sequence cannot account for: 1 where the groups are independent.

    A rule gains by chance only as far as both its rows and the failures come in runs. The runs that count are
    those left by the rule and by `others`, the rows of further causes, so true causes that each lie in one stretch
    cost little. What the rule shows between close neighbours holds however long the runs are.
    """
    present, first, group = np.unique(group, return_index=True, return_inverse=True)
    if len(present) < _FEWEST_GROUPS or inside.all() or not inside.any():
        return 1.0
    order = np.argsort(places[first], kind="stable")
    sizes = np.bincount(group)

    def series(values: Array) -> Array:
        return np.asarray((np.bincount(group, values - values.mean()) / np.sqrt(sizes))[order])

    members = series(inside)
    failures = series(failed)
    residuals = series(_unexplained(failed, inside, others))
    design_effect = _design_effect(residuals, members)
    association = _association(members, failures)
    if design_effect == 1 or association <= 0:
        return 1 / design_effect

    local_members = _less_neighbours(members)
    local_association = max(_association(local_members, _less_neighbours(failures)), 0)
    local_effect = _design_effect(_less_neighbours(residuals), local_members)
    local_share = (local_association / association) ** 2 / local_effect
    return min(1.0, max(1 / design_effect, local_share))


def _unexplained(failed: Array, inside: Array, others: Array) -> Array:
    """The failures less the rates that the causes give, with as much put back as the search may have taken."""
    cell = np.unique(2 * others + inside, return_inverse=True)[1]
    rates = np.bincount(cell, failed) / np.bincount(cell)
    absorbed = _ABSORBED * failed.std() * inside / (inside.std() * np.sqrt(len(inside)))
    return np.asarray(failed - rates[cell] + absorbed)


def _association(members: Array, failures: Array) -> float:
    """In plain sums, since BLAS would wake its threads."""
    norm = np.square(members).sum() ** 0.5
    return float((members * failures).sum() / max(norm, 1e-12))


def _less_neighbours(values: Array) -> Array:
    padded = np.pad(values, _NEIGHBOURS // 2, mode="reflect")
    return np.asarray(values - np.convolve(padded, np.ones(_NEIGHBOURS) / _NEIGHBOURS, mode="valid"))


def _design_effect(residuals: Array, members: Array) -> float:
    """Bartlett's factor on the variance of the two series' product, over the lags at which residuals agree."""
    runs = _autocorrelation(residuals)
    own = _autocorrelation(members)
    # Short runs show in the first lag, and long, weak ones only in many together.
    lags = np.arange(1, len(runs) + 1)
    evidence = np.cumsum(runs) / np.sqrt(lags / len(residuals))
    if evidence.max() < _EVIDENCE:
        return 1.0
    reach = 2 * lags[evidence.argmax()]
    return max(1.0, 1 + 2 * float(runs[:reach] @ own[:reach]))


def _autocorrelation(values: Array) -> Array:
    """At lags from 1 on."""
    power = np.abs(np.fft.rfft(values - values.mean(), 2 ** (2 * len(values)).bit_length())) ** 2
    covariance = np.fft.irfft(power)
    return np.asarray(covariance[1 : len(values) // _LONGEST_SHARE + 1] / max(covariance[0], 1e-12))
