"""How well each row fits the way in which the baseline's readings go together.

A row of the baseline is judged by a fit to other stretches of it, so that it is as new to the fit as a later row.
"""

from typing import NamedTuple

import numpy as np

from flawlens.runtime.arrays import Array

_BLOCKS = 5
_RIDGES = np.geomspace(1e-6, 10, 15)  # added to the variances of standardised readings


class Misfits(NamedTuple):
    distance: Array  #: Mahalanobis's, of each row
    residuals: Array  #: row by reading: how far it lies from where the others put it


class _Fit(NamedTuple):
    mean: Array
    variances: Array
    axes: Array

    @classmethod
    def of(cls, rows: Array) -> "_Fit":
        variances, axes = np.linalg.eigh(np.cov(rows, rowvar=False))
        return cls(rows.mean(axis=0), variances.clip(0), axes)

    def deviances(self, rows: Array) -> Array:
        """Of these rows, for each ridge."""
        squares = np.square((rows - self.mean) @ self.axes).sum(axis=0)
        variances = self.variances + _RIDGES[:, None]
        return np.asarray((squares / variances + len(rows) * np.log(variances)).sum(axis=1))

    def misfits(self, rows: Array, ridge: float) -> Misfits:
        precision = self.axes / (self.variances + ridge) @ self.axes.T
        pulls = (rows - self.mean) @ precision
        squares = np.sum(pulls * (rows - self.mean), axis=1)
        return Misfits(np.sqrt(squares.clip(0)), pulls / np.diag(precision))


def misfits(rows: Array, baseline: int) -> Misfits:
    """Of standardised rows, of which so many at the start are the baseline."""
    blocks = np.array_split(np.arange(baseline), _BLOCKS)
    fits = [_Fit.of(np.delete(rows[:baseline], block, axis=0)) for block in blocks]
    deviances = sum(fit.deviances(rows[block]) for fit, block in zip(fits, blocks, strict=True))
    ridge = float(_RIDGES[np.argmin(deviances)])
    parts = [fit.misfits(rows[block], ridge) for fit, block in zip(fits, blocks, strict=True)]
    parts.append(_Fit.of(rows[:baseline]).misfits(rows[baseline:], ridge))
    return Misfits(*map(np.concatenate, zip(*parts, strict=True)))
